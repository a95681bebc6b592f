<?php

namespace App;

use App\Jobs\Scripted;
use Illuminate\Bus\UniqueLock;
use Illuminate\Contracts\Cache\Repository;
use Illuminate\Contracts\Queue\ShouldBeUnique;
use Illuminate\Support\Facades\Bus;

/** Beside the keys that all the applications take, a line may have `class` and `set`, or be a `chain` or a `batch`. */
class Producer
{
    public static function enqueue(array $line): string
    {
        if (isset($line['chain'])) {
            $chain = Bus::chain(array_map([self::class, 'job'], $line['chain']));
            return $chain->catch([Notes::class, 'chainCaught'])->dispatch();
        }
        if (isset($line['batch'])) {
            $batch = Bus::batch(array_map([self::class, 'job'], $line['batch']));
            return $batch->allowFailures()->finally([Notes::class, 'batchEnded'])->dispatch()->id;
        }
        $job = self::job($line);
        if ($job instanceof ShouldBeUnique && !(new UniqueLock(app(Repository::class)))->acquire($job)) {
            return 'locked';
        }
        return Bus::dispatch($job);
    }

    private static function job(array $line): Scripted
    {
        $job = new ('App\\Jobs\\' . ($line['class'] ?? 'Scripted'))($line['tenant'], $line['script']);
        foreach ($line['set'] ?? [] as $property => $value) {
            $job->$property = $property === 'order' ? (new Order())->forceFill(['id' => $value]) : $value;
        }
        return $job->onQueue($line['queue'] ?? null)->delay(isset($line['delay']) ? (int) ceil($line['delay']) : null);
    }
}
