// The store's function library, linked from the folders' Lua modules at build time.
#pragma once

#include "redis/function_library.hpp"

namespace queue {

/// The layout of the data. Raise it, with a migration, when a release could not read what another wrote.
inline constexpr int store_format = 2;

/// Raise it in every release that changes the Lua, across formats too. A library must go on serving the calls of
/// earlier revisions of its format, because their supervisors use it during a rolling deploy.
inline constexpr int library_revision = 3;

[[nodiscard]] const FunctionLibrary& store_library();

/// Has every link deal with earlier formats by `migration`. Call it before the first link is made.
void set_store_migration(const Migration& migration);

}  // namespace queue
