<?php

namespace Bench;

use Illuminate\Contracts\Queue\ShouldQueue;

/** A no-op job. */
class BenchJob implements ShouldQueue
{
    public function __construct(
        public int $i,
        public string $kind,
        public float $sent,
        public string $to,
        public ?int $tenant,
    ) {
    }

    public function handle(): void
    {
        if ($this->i % (int) getenv('BENCH_STRIDE') === 0) {
            file_put_contents(getenv('BENCH_MARKS'), "$this->i $this->sent " . hrtime(true) / 1e9 . "\n", FILE_APPEND);
        }
    }
}
