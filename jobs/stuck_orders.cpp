#include "jobs/stuck_orders.hpp"

namespace queue {

StuckOrders find_stuck_orders(Client& client) { return decode_json<StuckOrders>(client.call("stuck_orders").at(0)); }

}  // namespace queue
