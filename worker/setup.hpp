// What a supervisor sends a worker when it starts, and again after each reload.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "core/log.hpp"

namespace queue {

struct QueueWeight {
  std::string name;
  int weight = 0;  ///< 0 for all: strict order
};

struct Setup {
  std::string supervisor;
  std::shared_ptr<const Config> config;
  std::string policy;                   ///< the digest of the config's policy
  ByName<std::size_t> handler_indexes;  ///< each handler's place in the host's shared state
  std::vector<QueueWeight> queues;      ///< empty: all, in turn
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
  bool stands_by = false;  ///< see worker/standby.hpp
};

[[nodiscard]] std::string setup_text(const Setup& setup);
[[nodiscard]] Setup parse_setup(std::string_view text);

}  // namespace queue
