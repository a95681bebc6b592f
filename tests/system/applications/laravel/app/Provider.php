<?php

namespace App;

use Illuminate\Support\Facades\Queue;
use Illuminate\Support\ServiceProvider;

class Provider extends ServiceProvider
{
    public function boot(): void
    {
        Queue::looping(fn () => file_exists('hold') ? false : null);
        Queue::before(fn ($event) => Notes::add("before {$event->job->getJobId()}"));
        Queue::after(fn ($event) => Notes::add("after {$event->job->getJobId()}"));
        // Where a test changes the application.
        if (file_exists('boot.php')) {
            require 'boot.php';
        }
    }
}
