<?php

// Pushes a job with phpredis, and prints its id.

declare(strict_types=1);

$url = parse_url(getenv('QUEUE_REDIS_URL'));
$redis = new Redis();
$redis->connect($url['host'], $url['port'] ?? 6379);
$payload = json_encode(['text' => 'one two three']);
$options = ['group', 'tenant:acme', 'unique', 'document:7'];
$id = $redis->rawCommand('FCALL', 'queue_push', 1, '{queue}', 'php', $payload, ...$options);
if ($id === false) {
    throw new RuntimeException($redis->getLastError());
}
echo $id, "\n";
