<?php

namespace App;

class Order extends \Illuminate\Database\Eloquent\Model
{
}
