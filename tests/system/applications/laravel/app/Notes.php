<?php

namespace App;

/** ./notes has a line for each thing that Laravel has told the application. */
class Notes
{
    public static function add(string $note): void
    {
        file_put_contents('notes', "$note\n", FILE_APPEND);
    }

    public static function chainCaught(): void
    {
        self::add('chain caught');
    }

    public static function batchEnded(object $batch): void
    {
        self::add("batch ended with $batch->failedJobs failed");
    }
}
