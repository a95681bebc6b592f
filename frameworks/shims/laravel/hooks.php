<?php

// PHP looks for a function in the caller's namespace first, so Laravel calls these in place of the built-in ones.
// An autoloader would not do: Composer puts its own ahead, and only the application knows where that one is.

namespace Illuminate\Foundation\Bootstrap {
    /** Called once the application exists, and before it has any service provider. */
    function register_shutdown_function(callable $callback, ...$arguments): void
    {
        \QueueShim\Shim::attach(\Illuminate\Container\Container::getInstance());
        \register_shutdown_function($callback, ...$arguments);
    }
}

namespace Illuminate\Queue {
    /** Called by a worker before its first pop, which must not happen if it is not ours. */
    function extension_loaded(string $name): bool
    {
        \QueueShim\Shim::refuseUnlessStarted();
        return \extension_loaded($name);
    }
}
