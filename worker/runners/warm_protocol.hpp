// The JSON lines that a warm handler reads and writes.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "core/input_limits.hpp"
#include "core/json_text.hpp"
#include "jobs/job.hpp"
#include "worker/runners/job_update.hpp"

namespace queue {

/// Up to here a reply whose result is too large can still be read, so that only its own job suffers.
inline constexpr std::size_t max_reply_bytes = 2 * max_result_bytes;

/// Appends the job's line. Throws InputError, with `out` as it was, if the payload is not JSON.
void append_request(std::string& out, const Job& job, const HandlerConfig& handler);

struct WarmReply {
  std::string id;
  Outcome outcome;
  std::optional<JobUpdate> update;  ///< in place of the outcome, for a line that has no "ok"
  bool quiet = false;               ///< a shim wants no more jobs
};

// These throw InputError, naming the cause, for a bad reply.
[[nodiscard]] WarmReply parse_reply(std::string_view line);
[[nodiscard]] WarmReply reply_in(std::span<const JsonMember> members);
[[nodiscard]] bool truth_of(const JsonMember& member);

}  // namespace queue
