// What a supervisor sends to the store to keep its lease, and what comes back. `arguments_of` gives a call's arguments.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/describe.hpp>

#include "core/outcome_kind.hpp"
#include "core/typed_json.hpp"

namespace queue {

/// `join`: joins the fleet, or changes what the supervisor runs.
struct JoinRequest {
  std::string digest;                              ///< of its policy
  std::vector<std::string> without;                ///< handlers of that policy which it cannot run
  std::optional<std::vector<std::string>> queues;  ///< absent: all
  std::string identity;                            ///< see fleet/neighbours.hpp
  std::chrono::milliseconds lease{};
  std::chrono::milliseconds beat{};  ///< the longest time between its heartbeats
  bool draining = false;
  bool publishes = false;   ///< it has just read its config
  std::int64_t number = 0;  ///< rises with each call, so that the store can ignore one that was overtaken
  std::int64_t clock = 0;   ///< see store/witness.hpp
};
BOOST_DESCRIBE_STRUCT(JoinRequest, (),
                      (digest, without, queues, identity, lease, beat, draining, publishes, number, clock))
[[nodiscard]] std::vector<std::string> arguments_of(const std::string& supervisor, const JoinRequest& request);

enum class JoinStatus : std::uint8_t {
  missing,  ///< the policy must be uploaded first
  again,    ///< the jobs of an earlier lease are still being put back
  joined,   ///< with a new lease
  updated,  ///< it had a lease already
};
BOOST_DESCRIBE_ENUM(JoinStatus, missing, again, joined, updated)

struct JoinReply {
  JoinStatus status = JoinStatus::again;
  std::string profiles;                       ///< a JSON object, by handler
  std::map<std::string, std::string> others;  ///< the identity of each other supervisor, by its id
};
/// This reply is a list, not JSON. Throws std::runtime_error if it does not fit.
[[nodiscard]] JoinReply parse_join_reply(const std::vector<std::string>& parts);

/// `beat`: renews the lease, and has the store do its maintenance. The members are its arguments, in order.
struct BeatRequest {
  std::string report;                 ///< see fleet/report.hpp
  std::vector<std::string> profiles;  ///< name, JSON, name, JSON... of those that have changed
  std::int64_t clock = 0;
};
[[nodiscard]] std::vector<std::string> arguments_of(const std::string& supervisor, const BeatRequest& request);

struct BeatReply {
  bool lost = false;                                 ///< the lease is gone; nothing else is then given
  std::optional<std::chrono::milliseconds> next_ms;  ///< until more maintenance falls due
  std::optional<std::string> reaped;                 ///< a supervisor whose lease this call has ended
  std::optional<std::int64_t> last_join;             ///< the number of the join that the store has
  std::vector<int> holders;                          ///< this supervisor's workers for which the store has running jobs
  bool moves = false;                                ///< a workflow run has a move to make
  std::optional<std::chrono::milliseconds> firing_in_ms;  ///< until a schedule is due
  std::vector<std::string> cancelled;                     ///< jobs of this supervisor that must be ended
  std::optional<std::int64_t> waiting;                    ///< jobs in the whole fleet, like the next two
  std::optional<std::int64_t> delayed;
  std::optional<std::int64_t> running;
};
BOOST_DESCRIBE_STRUCT(BeatReply, (),
                      (lost, next_ms, reaped, last_join, holders, moves, firing_in_ms, cancelled, waiting, delayed,
                       running))

/// The workers of a supervisor that may still hold jobs: those in `alive`, and those numbered `below` or higher.
struct LiveWorkers {
  std::vector<int> alive;
  int below = 0;
  bool operator==(const LiveWorkers&) const = default;
};
BOOST_DESCRIBE_STRUCT(LiveWorkers, (), (alive, below))

/// `release`: puts back the jobs of all other workers. The reply is the cursor to go on with, or "" at the end.
struct ReleaseRequest : LiveWorkers {
  std::string cursor;
  OutcomeKind kind = OutcomeKind::interrupted;
};
BOOST_DESCRIBE_STRUCT(ReleaseRequest, (LiveWorkers), (cursor, kind))
[[nodiscard]] std::vector<std::string> arguments_of(const std::string& supervisor, const ReleaseRequest& request);

/// A message on the store's channel `pools`. It may be lost, so it only ever hastens what would happen anyway.
struct Hint {
  enum class Kind : std::uint8_t {
    unknown,  ///< from a newer library
    wake,     ///< a job may have become claimable
    standby,  ///< the same, and the store has named another pool to claim it
    served,   ///< that pool has, and nothing is left
    move,     ///< a workflow run has a move to make
    due,      ///< maintenance falls due after `delay`
    cancel,   ///< `job` must be ended
    restart,  ///< each worker should claim, and so learn which warm processes to replace
  };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, wake, served, move, due, cancel, restart)

  Kind kind = Kind::unknown;
  std::chrono::milliseconds delay{};
  std::string job;
};
/// From "wake", "due 250" and the like, as the supervisor with that id hears it.
[[nodiscard]] Hint parse_hint(std::string_view text, std::string_view supervisor);

}  // namespace queue
