// What a job is waiting for, in a sentence.
#pragma once

#include <optional>
#include <string>

#include "fleet/wait_reason.hpp"
#include "jobs/size_hold.hpp"
#include "jobs/wait_facts.hpp"
#include "store/client.hpp"

namespace queue {

struct Explanation {
  std::string id;
  std::string state;
  std::optional<WaitReason> reason;    ///< if the job is waiting or delayed
  std::optional<std::string> subject;  ///< the queue, group or handler in the way
  std::string message;
  SizeHold size_hold = SizeHold::none;
  std::optional<std::string> job_class;
  bool discard = false;

  static constexpr std::array json_rules{JsonRule{.member = "job_class", .key = "class"}};
};
BOOST_DESCRIBE_STRUCT(Explanation, (), (id, state, reason, subject, message, job_class, discard))

[[nodiscard]] Explanation explain(const WaitFacts& facts);
[[nodiscard]] Explanation explain_job(Client& client, const std::string& id);

/// As in `queue why --json`.
[[nodiscard]] JsonObject to_json(const Explanation& why);

}  // namespace queue
