<?php

return [
    'default' => 'shop',
    'connections' => ['shop' => ['driver' => 'sqlite', 'database' => database_path('shop.sqlite')]],
    'migrations' => 'migrations',
    'redis' => [
        'client' => env('REDIS_CLIENT', 'phpredis'),
        'options' => ['prefix' => 'shop_database_'],
        'default' => ['url' => env('REDIS_URL')],
    ],
];
