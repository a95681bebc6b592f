// `queue eject`: all of a handler's waiting and delayed jobs, back to the head of the framework's lists.
#pragma once

#include <cstdint>
#include <functional>

#include "store/client.hpp"

namespace queue {

struct Ejected {
  std::int64_t jobs = 0;
  std::int64_t left = 0;  ///< waiting or delayed jobs that are no messages from the framework
};

/// Throws StoreError, also while a pool has the handler. `progress` gets the jobs done so far, and how many there are.
Ejected eject(Client& client, const RedisConfig& store, const HandlerConfig& handler,
              const std::function<void(std::int64_t, std::int64_t)>& progress);

}  // namespace queue
