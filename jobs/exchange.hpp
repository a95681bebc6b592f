// What a worker sends to the store, and what comes back. The other side is jobs/lua/exchange.lua.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <boost/describe.hpp>

#include "jobs/claim.hpp"
#include "jobs/job.hpp"

namespace queue {

/// In each call of a worker. The store acts on an exchange only if `confirmed` is the last call that it has seen from
/// that worker, so no call takes effect twice or unnoticed.
struct WorkerCall {
  std::string supervisor;
  int worker = 0;
  std::int64_t number = 0;     ///< rises with each call
  std::int64_t confirmed = 0;  ///< the number of the last call whose reply arrived
};
BOOST_DESCRIBE_STRUCT(WorkerCall, (), (supervisor, worker, number, confirmed))

/// An Outcome as the store reads it.
struct ReportedOutcome {
  std::string id;
  OutcomeKind kind = OutcomeKind::succeeded;
  std::optional<std::string> error;  ///< or the cause of an interruption
  std::optional<std::chrono::milliseconds> delay;
  std::optional<std::int64_t> tokens;
  std::optional<std::int64_t> result_bytes;
  std::optional<Bytes> reached;
  bool pause = false;
  bool solo = false;
  bool handled = false;
};
BOOST_DESCRIBE_STRUCT(ReportedOutcome, (),
                      (id, kind, error, delay, tokens, result_bytes, reached, pause, solo, handled))

/// `exchange`: records outcomes, then claims. The stamp and the result of each success follow as arguments.
struct ExchangeRequest : WorkerCall {
  std::int64_t clock = 0;                 ///< see store/witness.hpp
  std::vector<ReportedOutcome> outcomes;  ///< all but successes
  ByName<ReportedOutcome> notes;          ///< by stamp, for the successes that are not plain
  std::optional<ClaimRequest> claim;
  std::optional<std::int64_t> restarted_at;  ///< of the last Restart that the worker got
};
BOOST_DESCRIBE_STRUCT(ExchangeRequest, (WorkerCall), (clock, outcomes, notes, claim, restarted_at))

/// The handlers whose warm processes `queue restart` wants replaced; see jobs/lua/restarts.lua.
struct Restart {
  std::int64_t at = 0;
  bool all = false;
  std::vector<std::string> handlers;
};
BOOST_DESCRIBE_STRUCT(Restart, (), (at, all, handlers))

/// The first part of the reply; the entries of the claimed jobs follow.
struct ExchangeReply : ClaimAnswer {
  bool recover = false;  ///< a reply or a write was lost, so the call did nothing; `recover` must come next
  std::optional<Restart> restart;
};
BOOST_DESCRIBE_STRUCT(ExchangeReply, (ClaimAnswer), (recover, restart))

struct JobOutcome {
  std::string id;
  Outcome outcome;
};

/// A success with nothing to tell but its result, which is the cheapest kind for the store.
[[nodiscard]] bool is_plain_success(const Outcome& outcome);

/// The arguments of `exchange`, with `ended` sorted into the request and the arguments that follow it. They
/// point into `ended`, so that no result is copied, and into `text`, which gets the request.
[[nodiscard]] std::vector<std::string_view> arguments_of(ExchangeRequest request, std::span<const JobOutcome> ended,
                                                         std::string& text);

/// `recover`: squares the store with the jobs that the worker has, whose ids follow as arguments.
struct RecoverRequest : WorkerCall {
  std::string cursor;  ///< from the last reply, or ""
  std::string host;    ///< for the history of its jobs
};
BOOST_DESCRIBE_STRUCT(RecoverRequest, (WorkerCall), (cursor, host))
[[nodiscard]] std::vector<std::string> arguments_of(const RecoverRequest& request, std::vector<std::string> held);

struct RecoverReply {
  bool lost = false;                  ///< the supervisor has no lease, so try again later
  std::optional<std::string> cursor;  ///< there is more to scan; call again with this
  std::vector<std::string> taken;     ///< those of the ids that are no longer this worker's
};
BOOST_DESCRIBE_STRUCT(RecoverReply, (), (lost, cursor, taken))

}  // namespace queue
