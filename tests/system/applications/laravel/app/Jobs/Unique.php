<?php

namespace App\Jobs;

class Unique extends Scripted implements \Illuminate\Contracts\Queue\ShouldBeUnique
{
}
