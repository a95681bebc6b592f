<?php

namespace QueueShim;

use Illuminate\Queue\QueueManager;
use Illuminate\Queue\RedisQueue;

/** The application's queue connection, from whose lists the supervisor takes the jobs. */
final class Source
{
    private RedisQueue $connection;

    /** @param string[] $queues */
    public function __construct(private QueueManager $manager, private string $name, private array $queues)
    {
        $connection = $manager->connection($name);
        if (!$connection instanceof RedisQueue) {
            Shim::refuse("the queue connection `$name` is a " . $connection::class . ', and only one with the driver '
                . '`redis` works; set QUEUE_CONNECTION, or name another after `queue:work`');
        }
        $this->connection = $connection;
    }

    /** Under other keys than the supervisor's, no retry or next link of a chain would ever be run. */
    public function refuseOtherKeys(string $prefix): void
    {
        $client = $this->connection->getConnection()->client();
        $ownPrefix = $client instanceof \Predis\ClientInterface
            ? $client->getOptions()->prefix?->getPrefix() : $client->_prefix('');
        foreach ($this->queues as $queue) {
            [$connection, $reservation] = $this->holding([]);
            $connection->pop($queue);
            if ($reservation->poppedKey === null) {
                Shim::refuseVersion($connection::class . ' pops in a way of its own');
            }
            [$own, $ours] = [$ownPrefix . $reservation->poppedKey, "{$prefix}queues:$queue"];
            if ($own !== $ours) {
                $remedy = $ownPrefix == $prefix ? 'mend `from`' : "set source.prefix = \"$ownPrefix\"";
                Shim::refuse("the application keeps the queue `$queue` at the key $own, not at $ours; $remedy");
            }
        }
    }

    /**
     * A copy of the connection whose next pop gives this.
     *
     * @param string[] $popped
     * @return array{RedisQueue, Reservation}
     */
    public function holding(array $popped): array
    {
        $reservation = new Reservation($this->connection->getRedis(), $popped);
        $connection = clone $this->connection;
        (fn () => $this->redis = $reservation)->call($connection);
        return [$connection, $reservation];
    }

    public function retryAfter(): ?int
    {
        return (fn () => $this->retryAfter)->call($this->connection);
    }

    /** Whether `queue:pause`, which is new in Laravel 12, has left no queue to work on. */
    public function isPaused(): bool
    {
        return method_exists($this->manager, 'isPaused') && (Worker::$pausable ?? true)
            && !array_filter($this->queues, fn (string $queue) => !$this->manager->isPaused($this->name, $queue));
    }

    /** A stock worker's polling does this. Redis may close an idle connection, and Predis then fails a command. */
    public function keepAlive(): void
    {
        $this->connection->size($this->queues[0]);
    }
}
