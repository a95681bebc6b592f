<?php

namespace App\Jobs;

use App\Notes;
use App\Order;
use Illuminate\Bus\Batchable;
use Illuminate\Bus\Queueable;
use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Queue\InteractsWithQueue;
use Illuminate\Queue\Middleware\WithoutOverlapping;
use Illuminate\Queue\SerializesModels;
use RuntimeException;
use Throwable;

/** Beside the keys that all the applications obey, its script may have `overlap`, a lock's name, and `php`, code. */
class Scripted implements ShouldQueue
{
    use Batchable;
    use InteractsWithQueue;
    use Queueable;
    use SerializesModels;

    public int $tries = 2;
    public int $backoff = 1;
    public int $timeout = 300;
    public ?int $maxExceptions = null;
    public ?int $retryUntil = null;
    public bool $failOnTimeout = false;
    public ?Order $order = null;

    public function __construct(protected mixed $tenant, protected array $script)
    {
    }

    public function middleware(): array
    {
        return isset($this->script['overlap']) ? [new WithoutOverlapping($this->script['overlap'], 1)] : [];
    }

    public function handle(): void
    {
        $run = bin2hex(random_bytes(8));
        self::note(['run' => $run, 'started' => hrtime(true) / 1e9, 'pid' => getmypid(), 'handler' => 'app',
            'id' => $this->job->getJobId(), 'attempt' => $this->attempts(), 'queue' => $this->job->getQueue(),
            'tag' => $this->script['tag'] ?? null]);
        while (isset($this->script['gate']) && !file_exists("gates/{$this->script['gate']}")) {
            usleep(10000);
        }
        if (isset($this->script['sleep'])) {
            usleep((int) ($this->script['sleep'] * 1e6));
        }
        if (isset($this->script['php'])) {
            eval("{$this->script['php']};");
        }
        self::note(['run' => $run, 'ended' => hrtime(true) / 1e9]);
        if ($this->script['fail'] ?? false) {
            throw new RuntimeException('the script says to fail');
        }
    }

    public function failed(?Throwable $error): void
    {
        Notes::add('failed ' . json_encode($this->script['tag'] ?? null));
    }

    private static function note(array $entry): void
    {
        file_put_contents('journal', json_encode($entry, JSON_PRESERVE_ZERO_FRACTION) . "\n", FILE_APPEND);
    }
}
