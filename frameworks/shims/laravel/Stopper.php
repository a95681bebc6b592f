<?php

namespace QueueShim;

use Closure;
use Illuminate\Queue\CallQueuedHandler;

/** Turns TERM and Laravel's alarm into a Stop that is thrown inside the job, so that its middleware unwinds. */
final class Stopper
{
    /** A job that has not unwound after so many seconds is given up, in time to be recorded before KILL. */
    private const PATIENCE = 3;

    private ?Attempt $attempt = null;
    private bool $hasTerm = false;
    private int $strikes = 0;
    private int $pid;
    private mixed $stockOnTerm;
    private mixed $stockOnAlarm = null;

    /** @param Closure(): void $giveUp Records the attempt from where it stands, and ends the process. */
    public function __construct(private Channel $channel, private Closure $giveUp)
    {
        $this->pid = getmypid();
        $this->stockOnTerm = pcntl_signal_get_handler(SIGTERM);
        $this->listenForTerm();
        // A pool that is short of memory stops and continues jobs. Laravel's handler would cut their sleeps short.
        pcntl_signal(SIGCONT, SIG_IGN);
    }

    /** Call it once Laravel has set its alarm for the job. */
    public function watch(Attempt $attempt): void
    {
        $this->stockOnAlarm = pcntl_signal_get_handler(SIGALRM);
        pcntl_signal(SIGALRM, fn () => $this->strike(new Stop(Stop::TIMEOUT, 'timeout: the job has timed out')), false);
        $this->listenForTerm();  // an earlier job may have taken the signal over
        $this->attempt = $attempt;
        if ($this->hasTerm) {
            $attempt->stop ??= $this->channel->readStop($attempt->delivery->id);
        }
    }

    public function release(): void
    {
        $this->attempt = null;
        pcntl_alarm(0);
    }

    /** Laravel's own handler counts the attempt, may fail the job, and kills the worker. */
    public function timeOut(): void
    {
        ($this->stockOnAlarm)(SIGALRM);
    }

    /** Without a restart, so that the signal ends a blocking system call. */
    private function listenForTerm(): void
    {
        pcntl_signal(SIGTERM, function (int $signal, mixed $details): void {
            $isFirst = !$this->hasTerm;
            $this->hasTerm = true;
            if (is_callable($this->stockOnTerm)) {
                ($this->stockOnTerm)($signal, $details);
            }
            // A process that the job has forked has our handlers and our pipes.
            if ($isFirst && $this->attempt && !$this->attempt->stop && getmypid() === $this->pid) {
                $this->strike($this->channel->readStop($this->attempt->delivery->id));
            }
        }, false);
    }

    private function strike(Stop $stop): void
    {
        if (!$attempt = $this->attempt) {
            return;
        }
        $attempt->stop ??= $stop;
        $this->channel->goQuiet();
        if (++$this->strikes > self::PATIENCE) {
            $attempt->escaped = $stop;
            ($this->giveUp)();
        }
        pcntl_alarm(1);
        if ($this->mayThrow($attempt)) {
            $attempt->detach();
            throw $attempt->stop;
        }
    }

    /** Not while Laravel records an outcome. Middleware, which may be about to free a lock, gets a second's grace. */
    private function mayThrow(Attempt $attempt): bool
    {
        $functions = [];
        foreach (debug_backtrace(DEBUG_BACKTRACE_PROVIDE_OBJECT | DEBUG_BACKTRACE_IGNORE_ARGS) as $frame) {
            $functions[(($frame['object'] ?? null) === $attempt->job ? 'job.' : '') . $frame['function']] = true;
        }
        if (!isset($functions['job.fire']) || isset($functions['job.fail']) || isset($functions['job.release'])) {
            return false;
        }
        return $this->strikes > 1 || isset($functions['dispatchNow'])
            || !$attempt->job->getResolvedJob() instanceof CallQueuedHandler;
    }
}
