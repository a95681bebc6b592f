<?php

namespace QueueShim;

use Illuminate\Contracts\Redis\Factory;
use Illuminate\Queue\LuaScripts;

/**
 * Stands in for Redis while Laravel pops, deletes or releases one job.
 *
 * So the application's own queue class makes the job and raises its events, as Horizon's does. The pop reaches no
 * server, and the job is never in `:reserved`, from where it would come back after `retry_after`.
 */
final class Reservation implements Factory
{
    public ?string $poppedKey = null;
    public bool $dropsRelease = false;
    public bool $hasLostWrite = false;
    private bool $isPopping = true;
    private ?string $name = null;

    /** @param string[] $popped The message and its reserved form, or nothing for an empty list. */
    public function __construct(private Factory $redis, private array $popped)
    {
    }

    public function endPop(): void
    {
        $this->isPopping = false;
    }

    public function connection($name = null): self
    {
        $this->name = $name;
        return $this;
    }

    public function eval(string $script, int $keyCount, mixed ...$arguments): mixed
    {
        if ($this->isPopping) {
            // The other scripts move due jobs to the list, which is the supervisor's work.
            if ($script !== LuaScripts::pop() || $this->poppedKey !== null) {
                return [];
            }
            $this->poppedKey = $arguments[0];
            return $this->popped;
        }
        if ($this->dropsRelease && $script === LuaScripts::release()) {
            return 1;
        }
        // For some errors phpredis throws, and for others it returns false.
        $this->hasLostWrite = true;
        $result = $this->__call('eval', [$script, $keyCount, ...$arguments]);
        $this->hasLostWrite = $result === false;
        return $result;
    }

    public function zrem(string $key, mixed ...$members): mixed
    {
        return str_ends_with($key, ':reserved') ? 1 : $this->__call('zrem', [$key, ...$members]);
    }

    public function __call(string $command, array $arguments): mixed
    {
        return $this->redis->connection($this->name)->$command(...$arguments);
    }
}
