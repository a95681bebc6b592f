<?php

return [
    'default' => 'redis',
    'connections' => [
        'redis' => [
            'driver' => 'redis',
            'queue' => 'default',
            'retry_after' => (int) env('RETRY_AFTER', 90),
            'block_for' => env('BLOCK_FOR'),
        ],
        'database' => ['driver' => 'database', 'table' => 'jobs', 'queue' => 'default'],
    ],
    'batching' => ['database' => 'shop', 'table' => 'job_batches'],
    'failed' => ['driver' => 'database-uuids', 'database' => 'shop', 'table' => 'failed_jobs'],
];
