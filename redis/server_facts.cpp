#include "redis/server_facts.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "core/text.hpp"

namespace queue {
namespace {

std::string info_field(std::string_view info, std::string_view name) {
  const std::string label = fmt::format("\n{}:", name);
  const std::size_t start = info.find(label);
  if (start == std::string_view::npos) return {};
  info.remove_prefix(start + label.size());
  return printable(info.substr(0, info.find_first_of("\r\n")));
}

std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// The others also claim a redis_version, for old clients, which says nothing of what they can do.
std::string product_in(std::string_view info) {
  for (const char* product : {"Valkey", "Dragonfly", "Kvrocks", "Garnet"}) {
    if (!info_field(info, lowercase(product) + "_version").empty()) return product;
  }
  return "Redis";
}

std::int64_t online_replicas(std::string_view info) {
  // A replica's line is "slave0:ip=...,state=online,...". Some hosted services give only the count.
  const auto is_copying = [](std::string_view line) {
    return line.starts_with("slave") && line.find("state=") != std::string_view::npos &&
           line.find("state=online") == std::string_view::npos;
  };
  return leading_number(info_field(info, "connected_slaves")) - std::ranges::count_if(split(info, '\n'), is_copying);
}

}  // namespace

ServerFacts parse_server_info(std::string_view info) {
  const auto text = [info](std::string_view name) { return info_field(info, name); };
  const auto number = [&text](std::string_view name) { return leading_number(text(name)); };
  const auto either = [](std::string first, std::string second) { return std::move(first.empty() ? second : first); };
  const Bytes max_memory{number("maxmemory")};
  const std::string product = product_in(info);
  return {
      .product = product,
      .version = text(lowercase(product) + "_version"),
      .mode = either(text("server_mode"), text("redis_mode")),
      .is_replica = text("role") == "slave",
      .replicas = online_replicas(info),
      .clients = number("connected_clients"),
      .max_clients = number("maxclients"),
      .used_memory = {number("used_memory")},
      .max_memory = max_memory.count > 0 ? std::optional(max_memory) : std::nullopt,
      .eviction_policy = text("maxmemory_policy"),
      .evicted_keys = number("evicted_keys"),
      .append_only = number("aof_enabled") == 1,
      .is_loading = number("loading") == 1,
      .is_rewriting = number("aof_rewrite_in_progress") == 1,
      .last_write_failed = text("aof_last_write_status") == "err" || text("rdb_last_bgsave_status") == "err",
  };
}

std::string product_and_version(const ServerFacts& server) {
  return server.version.empty() ? server.product : fmt::format("{} {}", server.product, server.version);
}

std::optional<std::string> why_server_is_unfit(const ServerFacts& server) {
  constexpr int first_major_with_functions = 7;
  if (server.mode == "sentinel") return "it is a Sentinel; write redis+sentinel://host:port/name";
  if (server.product == "Redis" && !server.version.empty() &&
      leading_number(server.version) < first_major_with_functions) {
    return fmt::format("{} is too old to have functions (FCALL); queue needs Redis 7.0 or later, or Valkey",
                       product_and_version(server));
  }
  // With or without a maxmemory: a hosted service may hide its own, and one can be set at any time.
  if (server.eviction_policy.starts_with("allkeys-")) {
    return fmt::format("its maxmemory-policy is {}, which may evict jobs; set maxmemory-policy to noeviction",
                       server.eviction_policy);
  }
  return std::nullopt;
}

}  // namespace queue
