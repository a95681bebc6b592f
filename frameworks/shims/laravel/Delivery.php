<?php

namespace QueueShim;

use JsonException;
use UnexpectedValueException;

/** One of the store's jobs, whose payload should be a message of Laravel's. */
final class Delivery
{
    /** The worker computes with these outside of what catches a job's exceptions. */
    private const NUMBERS = ['attempts', 'maxTries', 'maxExceptions', 'timeout', 'retryUntil'];
    private const SCALARS = ['id', 'uuid', 'displayName', 'backoff', 'delay'];

    public function __construct(public string $id, public string $queue, public string $message, public bool $isDiscard)
    {
    }

    /**
     * The message as a pop reserves it and a release stores it: with one more attempt.
     *
     * @throws JsonException|UnexpectedValueException if Laravel could not even fail it.
     */
    public function reserved(): string
    {
        $fields = json_decode($this->message, true, 512, JSON_THROW_ON_ERROR);
        if (!is_string($fields['job'] ?? null)) {
            throw new UnexpectedValueException('it names no `job`');
        }
        foreach (self::NUMBERS as $key) {
            if (!is_numeric($fields[$key] ?? 0)) {
                throw new UnexpectedValueException("its `$key` is not a number");
            }
        }
        foreach (self::SCALARS as $key) {
            if (is_array($fields[$key] ?? null)) {
                throw new UnexpectedValueException("its `$key` is not a string");
            }
        }
        $fields['attempts'] = ($fields['attempts'] ?? 0) + 1;
        return json_encode($fields, JSON_THROW_ON_ERROR | JSON_PRESERVE_ZERO_FRACTION | JSON_UNESCAPED_UNICODE);
    }
}
