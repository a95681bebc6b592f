// The function library, joined from the .lua files at build time.
#pragma once

#include <string>

namespace queue {

/// The layout of the data. Raise it, with a migration, when a release could not read what another wrote.
[[nodiscard]] constexpr int store_format() { return 1; }

/// Raise it in every release that changes the Lua. A library must go on serving the calls of earlier revisions of
/// its format, because their supervisors use it during a rolling deploy.
[[nodiscard]] constexpr int library_revision() { return 1; }

/// Tells builds of one revision apart.
[[nodiscard]] const std::string& library_digest();

/// For FUNCTION LOAD.
[[nodiscard]] std::string library_source();

}  // namespace queue
