// What a Redis says of itself, and whether that makes it fit to hold jobs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"

namespace queue {

struct ServerFacts {
  std::string product;  ///< such as "Redis" or "Valkey"
  std::string version;
  std::string mode;  ///< "standalone", "cluster" or "sentinel"
  bool is_replica = false;
  std::int64_t replicas = 0;  ///< without those that are still copying the data
  std::int64_t clients = 0;
  std::int64_t max_clients = 0;

  Bytes used_memory;
  std::optional<Bytes> max_memory;
  std::string eviction_policy;
  std::int64_t evicted_keys = 0;

  bool append_only = false;
  bool is_loading = false;
  bool is_rewriting = false;       ///< the append-only file
  bool last_write_failed = false;  ///< of the append-only file or of a snapshot
  // Known only where CONFIG GET is allowed.
  std::optional<std::string> append_fsync;  ///< "always", "everysec" or "no"
  std::optional<bool> takes_snapshots;

  Duration round_trip{};
};

/// The facts that the text of INFO holds.
[[nodiscard]] ServerFacts parse_server_info(std::string_view info);

/// "Valkey 8.1.0".
[[nodiscard]] std::string product_and_version(const ServerFacts& server);

/// Why jobs must not be kept there, with what to change.
[[nodiscard]] std::optional<std::string> why_server_is_unfit(const ServerFacts& server);

}  // namespace queue
