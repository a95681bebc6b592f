<?php

namespace QueueShim;

use ErrorException;
use Illuminate\Container\Container;
use Illuminate\Queue\Events\JobFailed;
use Illuminate\Queue\WorkerOptions;
use RuntimeException;
use Throwable;

/** The part of the Worker that sees each attempt recorded by Laravel and then answered, however it ends. */
trait Settling
{
    private ?Attempt $attempt = null;
    private ?Stopper $stopper = null;
    private WorkerOptions $workerOptions;
    private bool $hasRunJob = false;
    private bool $hasAbandonedJob = false;

    public function runJob($job, $connectionName, WorkerOptions $options, ...$more): void
    {
        $this->hasRunJob = true;
        $this->stopper?->watch($this->attempt);
        try {
            parent::runJob($job, $connectionName, $options, ...$more);
        } finally {
            $this->answerAttempt();
        }
    }

    public function process($connectionName, $job, WorkerOptions $options, ...$more): void
    {
        try {
            parent::process($connectionName, $job, $options, ...$more);
        } catch (Throwable $error) {
            if ($job === $this->attempt?->job) {
                $this->attempt->escaped = $error;
            }
            throw $error;
        }
    }

    /** Also for a job that will not start, whose locks and models may need what the listeners set up: a tenant, say. */
    public function raiseBeforeJobEvent($connectionName, $job, ...$more): void
    {
        parent::raiseBeforeJobEvent($connectionName, $job, ...$more);
        if ($job === $this->attempt?->job) {
            $this->attempt->hasStarted = $this->attempt->stop ? throw $this->attempt->stop : true;
        }
    }

    public function raiseAfterJobEvent($connectionName, $job, ...$more): void
    {
        if ($job === $this->attempt?->job && $this->attempt->isDetached()) {
            throw $this->attempt->stop;  // the job has swallowed it
        }
        parent::raiseAfterJobEvent($connectionName, $job, ...$more);
    }

    public function handleJobException($connectionName, $job, WorkerOptions $options, Throwable $e, ...$more): void
    {
        if ($job === $this->attempt?->job) {
            if ($this->attempt->stop) {
                $this->settleStop();
                return;
            }
            $this->attempt->error ??= $e;
        }
        parent::handleJobException($connectionName, $job, $options, $e, ...$more);
    }

    /** The end of Laravel's handling of a timeout. */
    public function kill($status = 0, ...$more): void
    {
        if ($this->attempt) {
            $this->channel->goQuiet();
            $this->attempt->error ??= new RuntimeException('The worker was killed.');
            $this->answerAttempt();
        }
        parent::kill($status, ...$more);
    }

    private function beginSettling(WorkerOptions $options): void
    {
        $this->workerOptions = $options;
        // This listener follows the one that writes to failed_jobs.
        $this->events->listen(JobFailed::class, function (JobFailed $event): void {
            if ($event->job === $this->attempt?->job) {
                $this->attempt->isFailureLogged = true;
                $this->attempt->error ??= $event->exception;
            }
        });
        $pid = getmypid();
        register_shutdown_function(fn () => $this->attempt && getmypid() === $pid && $this->settleExit());
    }

    private function listenForStops(): void
    {
        if ($this->supportsAsyncSignals()) {
            $this->stopper = new Stopper($this->channel, function (): void {
                $this->settleInPlace(fn () => $this->settleStop());
                $this->kill(static::EXIT_ERROR);
            });
        }
    }

    private function settleStop(): void
    {
        $attempt = $this->attempt;
        $this->stopper?->release();
        $attempt->reattach();
        $attempt->error = $attempt->stop;
        if ($attempt->hasStarted) {
            $this->shouldQuit = true;
            $this->reporting(fn () => $this->resetConnections());
        }
        if ($attempt->stop->why === Stop::CANCELLED) {
            $attempt->cancel();
        } elseif ($attempt->stop->why === Stop::TIMEOUT) {
            $this->stopper->timeOut();
        }
    }

    /** After exit() or a fatal error. A stock worker leaves the job in `:reserved`, which counts the attempt too. */
    private function settleExit(): void
    {
        $this->channel->goQuiet();
        $last = error_get_last();
        $error = ($last['type'] ?? 0) & (E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR)
            ? new ErrorException($last['message'], 0, $last['type'], $last['file'], $last['line'])
            : new RuntimeException('The job ended its process.');
        $this->reporting(fn () => $this->resetConnections());
        $job = $this->attempt->job;
        $this->settleInPlace(
            fn () => $this->handleJobException($job->getConnectionName(), $job, $this->workerOptions, $error)
        );
        $this->answerAttempt();
    }

    /** For when the worker's loop will not be returned to. */
    private function settleInPlace(callable $settle): void
    {
        try {
            $settle();
        } catch (Throwable $error) {
            $this->attempt->escaped = $error;
        }
    }

    /** A job that is cut short may leave a transaction or a pipeline open, which would swallow what is recorded. */
    private function resetConnections(): void
    {
        $app = Container::getInstance();
        foreach (array_keys($app['redis']->connections() ?? []) as $name) {
            $app['redis']->purge($name);
        }
        foreach ($app->resolved('db') ? $app['db']->getConnections() : [] as $connection) {
            $connection->rollBack(0);
        }
    }

    private function answerAttempt(): void
    {
        $this->stopper?->release();
        [$attempt, $this->attempt] = [$this->attempt, null];
        if ($attempt->isAbandoned()) {
            $this->shouldQuit = $this->hasAbandonedJob = true;
            return;
        }
        if (!$attempt->isSettled()) {
            $this->releaseUnsettled($attempt);
        }
        $this->channel->answer($attempt->delivery->id, $attempt->reply());
    }

    /** A stock worker counts on `:reserved` to bring back a job that timed out, or that its handler did not delete. */
    private function releaseUnsettled(Attempt $attempt): void
    {
        $job = $attempt->job;
        $delay = $attempt->error ? $this->calculateBackoff($job, $this->workerOptions) : $this->source->retryAfter();
        try {
            if ($delay !== null) {
                $job->release($delay);
            }
        } catch (Throwable $error) {
            $this->exceptions->report($attempt->escaped = $error);
        }
    }
}
