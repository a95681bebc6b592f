<?php

namespace QueueShim;

use Illuminate\Console\Events\CommandStarting;
use Illuminate\Container\Container;
use LogicException;
use ReflectionObject;

/** Puts our worker in the place of the application's. PHP 7 can read this file, so that it is refused in words. */
final class Shim
{
    private const VERSIONS = 'Laravel 8.83 to 13 work, on PHP 8';
    private const LAUNCHERS = ['queue:listen', 'horizon', 'horizon:listen', 'horizon:supervisor'];
    private const CLASSES = ['Attempt', 'Channel', 'Delivery', 'Descriptors', 'Reservation', 'Settling', 'Source',
        'Stop', 'Stopper', 'Worker'];
    /** The methods of Laravel's worker that ours overrides or calls. */
    private const HOOKS = ['calculateBackoff', 'daemon', 'daemonShouldRun', 'getNextJob',
        'getTimestampOfLastQueueRestart', 'handleJobException', 'kill', 'popUsing', 'process', 'queueShouldRestart',
        'raiseAfterJobEvent', 'raiseBeforeJobEvent', 'runJob', 'runNextJob', 'sleep', 'stop', 'supportsAsyncSignals'];

    private static $hasStarted = false;
    private static $obstacle = 'it is not the `queue.worker` of a Laravel application';

    public static function attach(Container $app): void
    {
        // Ahead of Laravel's report, so that a job that ran out of memory can be recorded.
        register_shutdown_function('ini_set', 'memory_limit', '-1');
        $app['events']->listen(CommandStarting::class, function (CommandStarting $event): void {
            if (!self::$hasStarted && in_array($event->command, self::LAUNCHERS, true)) {
                self::refuse("`$event->command` starts workers of its own; use `php artisan queue:work`");
            }
        });
        // After the providers, which may bring a worker class of their own.
        $app->booted(function () use ($app): void {
            $app->extend('queue.worker', function (object $worker): object {
                return self::adopt($worker);
            });
        });
    }

    /** For the process that turns out to be the worker. Returns its settings, and hides them from its children. */
    public static function start(): array
    {
        if (self::$hasStarted) {
            throw new LogicException('A job that runs under `queue` cannot run a worker in its own process.');
        }
        self::$hasStarted = true;
        $settings = json_decode(getenv('QUEUE_SHIM'), true, 8, JSON_THROW_ON_ERROR);
        foreach ($settings['restore'] + ['QUEUE_SHIM' => null, 'QUEUE_SHIM_DIR' => null] as $name => $value) {
            if ($value === null) {
                putenv($name);
                unset($_ENV[$name], $_SERVER[$name]);
            } else {
                putenv("$name=$value");
                $_ENV[$name] = $_SERVER[$name] = $value;
            }
        }
        return $settings;
    }

    public static function refuseUnlessStarted(): void
    {
        if (!self::$hasStarted) {
            self::refuseVersion(self::$obstacle);
        }
    }

    public static function refuseVersion(string $obstacle): void
    {
        self::refuse("cannot give jobs to this worker: $obstacle. " . self::VERSIONS);
    }

    public static function refuse(string $reason): void
    {
        self::say($reason);
        exit(1);
    }

    public static function say(string $text): void
    {
        fwrite(STDERR, "queue: $text\n");
    }

    /** Returns a copy of the worker whose class is ours, and extends the one that it had. */
    private static function adopt(object $stock): object
    {
        if (class_exists(Worker::class, false) && !$stock instanceof StockWorker) {
            return $stock;
        }
        $class = new ReflectionObject($stock);
        if ($obstacle = self::obstacleIn($class)) {
            // Most commands never start their worker, and so need not care.
            self::$obstacle = $obstacle;
            return $stock;
        }
        if (!class_exists(Worker::class, false)) {
            class_alias($class->name, StockWorker::class);
            foreach (self::CLASSES as $name) {
                require __DIR__ . "/$name.php";
            }
        }
        $worker = (new \ReflectionClass(Worker::class))->newInstanceWithoutConstructor();
        for (; $class; $class = $class->getParentClass()) {
            foreach ($class->getProperties() as $property) {
                if ($property->class === $class->name && !$property->isStatic()) {
                    self::copy($property->class, $property->name, $stock, $worker);
                }
            }
        }
        return $worker;
    }

    private static function obstacleIn(ReflectionObject $class): ?string
    {
        if (PHP_MAJOR_VERSION < 8) {
            return 'it runs on PHP ' . PHP_VERSION;
        }
        foreach (self::HOOKS as $hook) {
            if (!$class->hasMethod($hook) || $class->getMethod($hook)->isFinal() || $class->isFinal()) {
                return "$class->name has no method $hook that can be extended";
            }
        }
        return null;
    }

    private static function copy(string $scope, string $name, object $from, object $to): void
    {
        \Closure::bind(static function () use ($name, $from, $to): void {
            if (array_key_exists($name, get_object_vars($from))) {
                $to->$name = $from->$name;
            }
        }, null, $scope)();
    }
}
