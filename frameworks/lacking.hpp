// The store's record of jobs that lacked an argument of their group's template; see frameworks/lua/lacking.lua.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/typed_json.hpp"
#include "store/client.hpp"

namespace queue {

struct LackingArgument {
  std::string handler;
  std::string job_class;
  std::string argument;  ///< Routing::lacks
  std::int64_t jobs = 0;
};
BOOST_DESCRIBE_STRUCT(LackingArgument, (), (handler, job_class, argument, jobs))

/// Those of the last day. The template may have been mended since.
[[nodiscard]] inline std::vector<LackingArgument> lacking_arguments(Client& client) {
  return decode_json<std::vector<LackingArgument>>(client.call("lacking_arguments").at(0));
}

}  // namespace queue
