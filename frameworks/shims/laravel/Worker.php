<?php

namespace QueueShim;

use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\WorkerOptions;
use JsonException;
use Throwable;
use UnexpectedValueException;

/**
 * The application's own worker, whose class is StockWorker here, fed from the store.
 *
 * Overrides take `...$more`, since the parameters vary with the version.
 */
final class Worker extends StockWorker
{
    use Settling;

    private const MAINTENANCE = 'the application is in maintenance mode; its jobs wait for `php artisan up`';
    private const PUT_OFF_SECONDS = 5;

    private Channel $channel;
    private Source $source;
    private mixed $restartAtBoot;
    private bool $hasInput = false;
    private bool $hasSaidPaused = false;

    public function daemon($connectionName, $queue, WorkerOptions $options, ...$more): int
    {
        ['from' => $queues, 'prefix' => $prefix] = Shim::start();
        $this->channel = new Channel();
        $this->refuseMaintenance($options->force);
        $this->source = new Source($this->manager, $connectionName, $queues);
        $this->source->refuseOtherKeys($prefix);
        foreach (array_diff(explode(',', $queue), $queues) as $unread) {
            Shim::say("the queue `$unread` is not in `from`, so this worker gets none of its jobs");
        }
        static::popUsing($this->name, null);  // the store has chosen the job
        $this->restartAtBoot = $this->getTimestampOfLastQueueRestart();
        $this->beginSettling($options);
        $status = parent::daemon($connectionName, implode(',', $queues), $options, ...$more);
        return $this->hasAbandonedJob ? 128 + SIGTERM : $status;
    }

    /** For --once, which by itself would have no signals and no timeout. */
    public function runNextJob($connectionName, $queue, WorkerOptions $options, ...$more): void
    {
        $options->maxJobs = 1;
        $this->daemon($connectionName, $queue, $options);
    }

    /** The wait for a job comes first, so that what Laravel then checks is still true when the job starts. */
    public function daemonShouldRun(WorkerOptions $options, $connectionName, $queue, ...$more): bool
    {
        $shouldRun = fn () => parent::daemonShouldRun($options, $connectionName, $queue, ...$more);
        $this->hasRunJob = $this->hasInput = false;
        if (!$this->channel->isReady) {
            $this->refuseMaintenance($options->force);
            if (!$shouldRun() || $this->source->isPaused()) {
                $this->sayPaused();
                return false;
            }
            $this->listenForStops();
            $this->channel->becomeReady();
        }
        // With --stop-when-empty, a worker that left after a second would pass for one that cannot start.
        $this->hasInput = !$this->shouldQuit && $this->channel->wait(max(2, (int) $options->sleep));
        if (!$this->hasInput) {
            return !$this->shouldQuit && $shouldRun();
        }
        if ($shouldRun() && !$this->shouldQuit && !$this->queueShouldRestart($this->restartAtBoot)) {
            return true;
        }
        $this->giveBack($this->channel->readDelivery());
        return false;
    }

    public function getNextJob($connection, $queue, ...$more): ?Job
    {
        if (!$this->hasInput) {
            $this->reporting(fn () => $this->source->keepAlive());
            return null;
        }
        $delivery = $this->channel->readDelivery();
        $this->shouldQuit = $this->shouldQuit || $this->channel->isClosed;
        return $delivery ? $this->popDelivery($delivery) : null;
    }

    /** Only --rest and a pause at boot need it: any other wait is for the channel. */
    public function sleep($seconds, ...$more): void
    {
        if (!isset($this->channel)) {
            $this->refuseMaintenance(false);  // --once gets no further than this sleep
            parent::sleep($seconds, ...$more);
        } elseif (!$this->shouldQuit && ($this->hasRunJob || !$this->channel->isReady)) {
            parent::sleep($this->hasRunJob ? $seconds : 1, ...$more);
        }
    }

    public function stop($status = 0, ...$more): int
    {
        if (isset($this->channel)) {
            $this->channel->goQuiet();
        }
        return (int) parent::stop($status, ...$more);
    }

    private function popDelivery(Delivery $delivery): ?Job
    {
        try {
            [$connection, $reservation] = $this->source->holding([$delivery->message, $delivery->reserved()]);
        } catch (JsonException | UnexpectedValueException $error) {
            $reason = "not a message of Laravel's: {$error->getMessage()}";
            $reply = $delivery->isDiscard ? ['ok' => true] : ['ok' => false, 'retry' => false, 'error' => $reason];
            $this->channel->answer($delivery->id, $reply);
            return null;
        }
        $job = parent::getNextJob($connection, $delivery->queue);
        $reservation->endPop();
        if ($job) {
            $this->attempt = new Attempt($delivery, $job, $reservation);
        } elseif ($reservation->poppedKey !== null) {
            $this->channel->answer($delivery->id, ['ok' => false, 'error' => 'Laravel has reported a failed pop']);
        } elseif ($this->source->isPaused()) {
            $this->giveBack($delivery);
        } else {
            // Giving it back would keep the other queues waiting behind it.
            $reply = ['ok' => false, 'retry_after' => self::PUT_OFF_SECONDS, 'error' => 'Laravel has paused its queue'];
            $this->channel->answer($delivery->id, $reply);
        }
        return $job;
    }

    /** A process that is ready gets jobs, which hold budget. So this one leaves, and the next waits to be ready. */
    private function giveBack(?Delivery $delivery): void
    {
        $this->shouldQuit = true;
        $this->channel->goQuiet();
        if ($delivery) {
            $this->channel->answer($delivery->id, ['ok' => false, 'unstarted' => true]);
        }
    }

    private function refuseMaintenance(bool $force): void
    {
        if (!$force && ($this->isDownForMaintenance)()) {
            Shim::refuse(self::MAINTENANCE);
        }
    }

    private function sayPaused(): void
    {
        if (!$this->hasSaidPaused) {
            Shim::say('the application has paused its worker, by `queue:pause` or a `Queue::looping` listener');
        }
        $this->hasSaidPaused = true;
    }

    private function reporting(callable $action): void
    {
        try {
            $action();
        } catch (Throwable $error) {
            $this->exceptions->report($error);
        }
    }
}
