<?php

namespace App\Jobs;

class Encrypted extends Scripted implements \Illuminate\Contracts\Queue\ShouldBeEncrypted
{
}
