// What a supervisor asks the store about the backlog, without taking a job. Each request is the call's one argument.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <boost/describe.hpp>

#include "core/by_name.hpp"
#include "jobs/offers.hpp"

namespace queue {

/// `survey`: what could the claimant start now?
struct SurveyRequest : Claimant {
  std::int64_t offset = 0;  ///< the last reply's `again`
};
BOOST_DESCRIBE_STRUCT(SurveyRequest, (Claimant), (offset))

/// A count of jobs for each handler.
using Claimable = ByName<std::int64_t>;

struct SurveyReply {
  Claimable claimable;
  std::optional<std::int64_t> again;  ///< the call ran out of steps; the `offset` to go on with
};
BOOST_DESCRIBE_STRUCT(SurveyReply, (), (claimable, again))

/// `pending`: could waiting let the claimant start anything?
struct PendingRequest : Claimant {
  std::string pending_after;  ///< from the last reply, or ""
};
BOOST_DESCRIBE_STRUCT(PendingRequest, (Claimant), (pending_after))

struct PendingReply {
  bool pending = false;
  std::optional<std::string> pending_after;  ///< there are more queues to look at; ask again with this
};
BOOST_DESCRIBE_STRUCT(PendingReply, (), (pending, pending_after))

}  // namespace queue
