// What the ledger needs to know of a handler in order to charge its jobs.
#pragma once

#include "config/config.hpp"
#include "core/json_writer.hpp"

namespace queue {

/// { group, cost, tokens }, in a policy and in each offer of a claim.
[[nodiscard]] inline JsonObject definition_json(const HandlerConfig& handler) {
  JsonObject definition;
  if (handler.concurrency_group) definition.add("group", handler.concurrency_group);
  return definition.add("cost", handler.cost_units).add("tokens", handler.tokens);
}

}  // namespace queue
