<?php

namespace QueueShim;

/** Our end of the shim protocol. */
final class Channel
{
    private const MAX_ERROR_BYTES = 2048;

    public bool $isReady = false;
    public bool $isClosed = false;
    private bool $isQuiet = false;
    /** @var resource */
    private $requests;
    /** @var resource */
    private $replies;

    public function __construct()
    {
        $this->requests = Descriptors::open(3, 'rb');
        $this->replies = Descriptors::open(4, 'wb');
        stream_set_chunk_size($this->requests, 1 << 16);
    }

    /** Reading the first byte says so. */
    public function becomeReady(): void
    {
        fread($this->requests, 1);
        $this->isReady = true;
    }

    /** Whether there is something to read. A signal ends the wait. */
    public function wait(int $seconds): bool
    {
        [$readable, $none] = [[$this->requests], null];
        return @stream_select($readable, $none, $none, $seconds) > 0;
    }

    /** Null at the end of the file, and for the stop line of a job that has been answered. */
    public function readDelivery(): ?Delivery
    {
        $header = $this->readLine();
        if (!isset($header['bytes'])) {
            return null;
        }
        $message = '';
        while (strlen($message) < $header['bytes'] && !feof($this->requests)) {
            $message .= @fread($this->requests, $header['bytes'] - strlen($message));
        }
        $this->isClosed = strlen($message) < $header['bytes'];
        $isDiscard = $header['discard'] ?? false;
        return $this->isClosed ? null : new Delivery($header['id'], $header['queue'], $message, $isDiscard);
    }

    /** What a TERM means for this job. */
    public function readStop(string $id): Stop
    {
        while ($this->wait(0) && $line = $this->readLine()) {
            if (($line['stop'] ?? null) === $id) {
                return new Stop($line['why'], $line['error']);
            }
        }
        return new Stop(Stop::INTERRUPTED, 'interrupted by TERM');
    }

    public function answer(string $id, array $reply): void
    {
        if (isset($reply['error'])) {
            $reply['error'] = substr($reply['error'], 0, self::MAX_ERROR_BYTES);
        }
        $this->write(['id' => $id] + $reply);
    }

    public function goQuiet(): void
    {
        if ($this->isReady && !$this->isQuiet && !$this->isClosed) {
            $this->isQuiet = true;
            $this->write(['quiet' => true]);
        }
    }

    private function readLine(): ?array
    {
        $line = '';
        while (!str_ends_with($line, "\n") && !feof($this->requests)) {
            $line .= @fgets($this->requests);
        }
        $this->isClosed = !str_ends_with($line, "\n");
        return $this->isClosed ? null : json_decode($line, true, 2, JSON_THROW_ON_ERROR);
    }

    /** If nobody reads any more, the end of the other pipe will end the worker. */
    private function write(array $line): void
    {
        @fwrite($this->replies, json_encode($line, JSON_INVALID_UTF8_SUBSTITUTE) . "\n");
    }
}
