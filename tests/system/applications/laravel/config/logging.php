<?php

return ['default' => 'file', 'channels' => ['file' => ['driver' => 'single', 'path' => base_path('laravel.log')]]];
