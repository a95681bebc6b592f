<?php

namespace QueueShim;

use Illuminate\Contracts\Queue\ShouldBeUniqueUntilProcessing;
use Illuminate\Database\Eloquent\ModelNotFoundException;
use Illuminate\Queue\CallQueuedHandler;
use Illuminate\Queue\Jobs\Job;
use Illuminate\Queue\Jobs\JobName;
use Illuminate\Queue\ManuallyFailedException;
use Throwable;

/** What becomes of one job, and how that is told to the store. */
final class Attempt
{
    public ?Stop $stop = null;
    public ?Throwable $error = null;
    /** What came out of Laravel's handling of the error: mostly the same one. */
    public ?Throwable $escaped = null;
    public bool $hasStarted = false;
    public bool $isFailureLogged = false;
    /** @var ?array{bool, bool, bool} Whether the job had been deleted, released and failed when it was detached. */
    private ?array $ownState = null;

    public function __construct(public Delivery $delivery, public Job $job, private Reservation $reservation)
    {
        if ($delivery->isDiscard) {
            $this->stop = new Stop(Stop::CANCELLED, 'cancelled');
        }
    }

    /**
     * Whatever catches the Stop can then neither fail nor release the job, and if it is swallowed, Laravel does not
     * take the job for done and go on with its chain or batch.
     */
    public function detach(): void
    {
        $this->ownState ??= [$this->job->isDeleted(), $this->job->isReleased(), $this->job->hasFailed()];
        $this->setState([true, true, $this->job->hasFailed()]);
        $this->reservation->dropsRelease = true;
    }

    public function isDetached(): bool
    {
        return $this->ownState !== null;
    }

    public function reattach(): void
    {
        if ($this->ownState) {
            $this->setState($this->ownState);
        }
        $this->ownState = null;
        $this->reservation->dropsRelease = false;
    }

    public function isSettled(): bool
    {
        return $this->job->isDeletedOrReleased() || $this->job->hasFailed();
    }

    /** An interrupted job is left for the store to give out again. */
    public function isAbandoned(): bool
    {
        return $this->stop?->why === Stop::INTERRUPTED && $this->error && !$this->isSettled();
    }

    /** A failure is the only end of a job of which its batch and its chain are told. */
    public function cancel(): void
    {
        if ($this->isSettled()) {
            return;
        }
        try {
            if (!$this->hasStarted) {
                $this->freeLockOfWaiting();
            }
        } finally {
            $this->job->fail(new ManuallyFailedException('The job was cancelled.'));
        }
    }

    public function reply(): array
    {
        if ($this->isUnrecorded()) {
            $cause = $this->escaped ? self::describe($this->escaped) : 'Redis refused the release';
            $error = $this->error && $this->error !== $this->escaped ? ' of ' . self::describe($this->error) : '';
            return ['ok' => false, 'error' => "Laravel could not record the outcome$error: $cause"];
        }
        $error = match (true) {
            $this->delivery->isDiscard => null,
            $this->error !== null => self::describe($this->error),
            $this->job->hasFailed() => 'marked as failed',
            $this->job->isReleased() => 'released, to be tried again',
            default => null,
        };
        return $error === null ? ['ok' => true] : ['ok' => false, 'handled' => true, 'error' => $error];
    }

    private function isUnrecorded(): bool
    {
        if ($this->reservation->hasLostWrite) {
            return true;
        }
        // A job can also be marked as failed, or deleted first, and is then not meant for failed_jobs.
        $isFail = fn (array $frame) => $frame['function'] === 'fail' && is_a($frame['class'] ?? '', Job::class, true);
        return $this->job->hasFailed() && !$this->isFailureLogged
            && array_filter($this->escaped?->getTrace() ?? [], $isFail);
    }

    /** Laravel frees this lock as the job starts, and so not when it fails. */
    private function freeLockOfWaiting(): void
    {
        $payload = $this->job->payload();
        $class = JobName::parse($payload['job'])[0];
        if (!is_a($class, CallQueuedHandler::class, true)) {
            return;
        }
        (function () use ($payload): void {
            try {
                $command = $this->getCommand($payload['data']);
            } catch (ModelNotFoundException) {
                if (method_exists($this, 'ensureUniqueJobLockIsReleasedViaContext')) {
                    $this->ensureUniqueJobLockIsReleasedViaContext();
                }
                return;
            }
            $isHeld = method_exists($this, 'commandShouldBeUniqueUntilProcessing')
                ? $this->commandShouldBeUniqueUntilProcessing($command)
                : $command instanceof ShouldBeUniqueUntilProcessing;
            if ($isHeld) {
                $this->ensureUniqueJobLockIsReleased($command);
            }
        })->call($this->job->getContainer()->make($class));
    }

    private function setState(array $state): void
    {
        (fn () => [$this->deleted, $this->released, $this->failed] = $state)->call($this->job);
    }

    private static function describe(Throwable $error): string
    {
        return $error instanceof Stop ? $error->getMessage() : get_debug_type($error) . ': ' . $error->getMessage();
    }
}
