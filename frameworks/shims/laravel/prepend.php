<?php

// Runs before every PHP script of the handler's command. It may be a wrapper, so this only lays hooks.

require_once __DIR__ . '/Shim.php';
require_once __DIR__ . '/hooks.php';

if (get_cfg_var('queue_shim.displaced_prepend_file')) {
    require get_cfg_var('queue_shim.displaced_prepend_file');
}
