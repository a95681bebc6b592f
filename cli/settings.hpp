// Which config and which store a command uses.
#pragma once

#include "cli/parser/command.hpp"
#include "config/config.hpp"

namespace queue {

/// The config file, else the defaults, with the URL and the namespace of the flags or the environment laid over it.
/// The variables in `redis.url` are expanded; those in handlers' `env` are not.
[[nodiscard]] Config selected_config(const Arguments& arguments);

/// The same for a command that needs a store: throws InputError if there is neither a file nor a URL.
[[nodiscard]] Config selected_config_with_store(const Arguments& arguments);

/// The same for a command that reaches no store itself: a `redis.url` that lacks a variable stays as it is written.
[[nodiscard]] Config selected_config_without_store(const Arguments& arguments);

/// For a reload: `selected_config` from the path of the first load, whatever the current folder has become.
[[nodiscard]] Config selected_config_at(const std::string& path, const Arguments& arguments);

/// Adds a warning for each framework's handler whose source is the private store, flags and environment considered.
void warn_of_private_source(Config& config, const Arguments& arguments);

/// Throws StoreError rather than let a private store be made in a release that the next deploy leaves behind.
void refuse_new_store_in_release(const Config& config);

}  // namespace queue
