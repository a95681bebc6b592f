// Keeps the private store within the memory limit that it runs under, and its files in proportion to its data.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"
#include "probe/probe.hpp"

namespace queue {

/// The server's `maxmemory`. A rewrite of its files can hold a second copy of the data, which leaves a third for the
/// jobs that drain it.
[[nodiscard]] constexpr Bytes private_store_share(Bytes limit) { return limit / 3; }

/// The cause to show when the private store refuses a write for lack of memory.
inline constexpr std::string_view private_store_is_full =
    "it is out of memory, as it may take a third of the limit that it runs under; let jobs finish or purge them, raise "
    "that limit, or set redis.url";

struct StoreSizes {
  Bytes files;
  Bytes memory;
};

/// Whether the files are mostly the history of jobs that are gone. `rewritten` has the sizes after the last rewrite,
/// which keep data that is larger on disk than in memory from being rewritten for ever. A store that `is_busy` would
/// soon be as large again, so it may waste more.
[[nodiscard]] bool is_worth_rewriting(const StoreSizes& now, const std::optional<StoreSizes>& rewritten, bool is_busy);

/// For the keeper, whose working folder is the store's.
class StoreUpkeep {
 public:
  StoreUpkeep() : max_memory_(wanted_max_memory()) {}

  /// For the server's start. Zero if no limit is known.
  [[nodiscard]] Bytes max_memory() const { return max_memory_; }
  /// Call this at least once a second. It leaves a small store alone, and waits only a moment for a busy one.
  void look(Instant now);
  [[nodiscard]] bool is_rewriting() const { return is_rewriting_; }

 private:
  [[nodiscard]] Bytes wanted_max_memory() const;
  void look_at_files();

  Probe probe_;
  Bytes max_memory_;
  Instant next_look_;
  Bytes last_files_;
  bool is_rewriting_ = false;
  std::optional<StoreSizes> rewritten_;
  Bytes memory_at_rewrite_;
};

}  // namespace queue
