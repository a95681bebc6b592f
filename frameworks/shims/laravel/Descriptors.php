<?php

namespace QueueShim;

use FFI;

/** Descriptors 3 and 4, for which PHP has few words. */
final class Descriptors
{
    private const TYPE_MASK = 0170000;
    private const PIPE = 0010000;
    private const F_SETFD = 2;
    private const FD_CLOEXEC = 1;

    /** @return resource */
    public static function open(int $number, string $mode)
    {
        // If a wrapper closed it, PHP has given its number to some file.
        $stream = @fopen("php://fd/$number", $mode);
        if (!$stream || (fstat($stream)['mode'] & self::TYPE_MASK) !== self::PIPE) {
            Shim::refuse("descriptor $number did not reach PHP; the command must pass on descriptors 3 and 4");
        }
        self::keepFromChildren($number);
        return $stream;
    }

    /** PHP's stream is a duplicate, so the pipe has two numbers. Only FFI can mark them close-on-exec. */
    private static function keepFromChildren(int $number): void
    {
        try {
            $libc = FFI::cdef('int fcntl(int, int, ...);');
        } catch (\Error) {
            return;  // FFI is not installed, or is turned off
        }
        $pipe = @readlink("/proc/self/fd/$number");
        foreach (@scandir('/proc/self/fd') ?: [] as $each) {
            if (@readlink("/proc/self/fd/$each") === $pipe && $pipe !== false) {
                $libc->fcntl((int) $each, self::F_SETFD, self::FD_CLOEXEC);
            }
        }
    }
}
