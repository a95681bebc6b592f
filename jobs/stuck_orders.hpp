// The order keys that a dead job holds, as jobs/lua/order_keys.lua reports them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/typed_json.hpp"
#include "store/client.hpp"

namespace queue {

struct StuckOrder {
  std::string key;
  std::string job;  ///< the dead one's id
  std::int64_t behind = 0;
};
BOOST_DESCRIBE_STRUCT(StuckOrder, (), (key, job, behind))

struct StuckOrders {
  std::int64_t count = 0;
  std::vector<StuckOrder> worst;  ///< a few of the oldest, by how many jobs are behind
};
BOOST_DESCRIBE_STRUCT(StuckOrders, (), (count, worst))

[[nodiscard]] StuckOrders find_stuck_orders(Client& client);

}  // namespace queue
