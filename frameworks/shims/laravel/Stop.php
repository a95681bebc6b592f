<?php

namespace QueueShim;

/** Thrown inside a job to end it. It is no Exception, since many jobs catch those and go on. */
final class Stop extends \Error
{
    public const TIMEOUT = 'timeout';
    public const CANCELLED = 'cancelled';
    public const INTERRUPTED = 'interrupted';

    public function __construct(public string $why, string $message)
    {
        parent::__construct($message);
    }
}
