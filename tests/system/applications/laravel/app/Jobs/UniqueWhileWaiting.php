<?php

namespace App\Jobs;

class UniqueWhileWaiting extends Scripted implements \Illuminate\Contracts\Queue\ShouldBeUniqueUntilProcessing
{
}
