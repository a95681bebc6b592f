<?php

namespace App;

use Illuminate\Support\Facades\DB;

class Kernel extends \Illuminate\Foundation\Console\Kernel
{
    protected function commands(): void
    {
        $this->command('tables', function (): void {
            DB::unprepared('pragma journal_mode = wal;
                create table failed_jobs (id integer primary key, uuid, connection, queue, payload, exception,
                                          failed_at);
                create table job_batches (id, name, total_jobs, pending_jobs, failed_jobs, failed_job_ids, options,
                                          cancelled_at, created_at, finished_at);
                create table orders (id integer primary key)');
        });
        $this->command('enqueue', function (): void {
            while ($line = fgets(STDIN)) {
                echo Producer::enqueue(json_decode($line, true)), "\n";
            }
        });
    }
}
