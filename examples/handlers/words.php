<?php

// A warm handler that does one job at a time.

declare(strict_types=1);

$handle = fn (array $payload): array => ['words' => preg_match_all('/\S+/u', $payload['text'])];

$jobs = fopen('php://fd/3', 'r');
$replies = fopen('php://fd/4', 'w');
while (($line = fgets($jobs)) !== false) {
    $job = json_decode($line, true, flags: JSON_THROW_ON_ERROR);
    try {
        $reply = ['ok' => true, 'result' => $handle($job['payload'])];
    } catch (Throwable $error) {
        $reply = ['ok' => false, 'error' => $error->getMessage()];
    }
    fwrite($replies, json_encode(['id' => $job['id']] + $reply, JSON_INVALID_UTF8_SUBSTITUTE) . "\n");
}
