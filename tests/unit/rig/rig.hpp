// The store's real functions on a real Redis, with a clock that the test sets, and stand-ins for those who call them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "core/json_reader.hpp"
#include "core/json_writer.hpp"
#include "jobs/claim.hpp"
#include "redis/resp.hpp"
#include "tests/unit/redis_process.hpp"

namespace queue::rig {

using Strings = std::vector<std::string>;
using Ms = std::int64_t;

inline constexpr Ms beat_ms = 1000;
inline constexpr Ms lease_ms = 3000;

/// Throws with that message unless it holds.
void expect(bool holds, const std::string& message);

struct Push {
  std::string handler = "a";
  std::string queue = "default";
  std::string group;
  std::string provider;  ///< its concurrency_group
  std::optional<std::int64_t> limit;
  std::optional<std::int64_t> cost;
  std::optional<std::int64_t> tokens;
  int priority = 0;
  Ms delay = 0;
  std::string unique;
  Ms unique_for = 0;
  std::string payload;
  Ms expires = 0;
  std::string debounce;
  std::optional<Ms> max_delay;
  std::string order;
};

struct Outcome {
  std::string id;
  std::string kind = "succeeded";
  Ms delay = 0;
  std::optional<std::int64_t> tokens;
  bool pause = false;
  std::string result = "done";
  std::optional<Bytes> reached;
  bool handled = false;
};

struct Taken {
  std::string id;
  std::string payload;
  bool leads_batch = false;  ///< the first of its lane's turn
  bool leads_claim = false;  ///< the rest of a claim is of its handler, whatever other handlers wait
};

struct Supervisor {
  Config config;
  Config before_reload;  ///< which a worker may still hold
  std::string policy;    ///< its digest
  std::string policy_before_reload;
  Strings queues;  ///< empty: all
  bool draining = false;
  bool asleep = false;      ///< it last found nothing to start, and has had no hint since
  bool on_standby = false;  ///< a hint has named another pool, so this one wakes only when time passes
};

struct Worker {
  std::string supervisor = "s";
  int number = 0;
  auto operator<=>(const Worker&) const = default;
};

class Connection {
 public:
  explicit Connection(OwnedFd socket) : socket_(std::move(socket)) {}
  Resp ask(const Strings& words);
  Resp read();

 private:
  OwnedFd socket_;
  RespReader reader_;
};

class Rig {
 public:
  Rig();
  /// Back to an empty store.
  void reset();

  Resp try_call(const std::string& function, const Strings& arguments = {});
  /// Until this is called with no seed, each call is first tried with a fault in its way: a command that is denied or
  /// fails, or a key of the wrong type. One that then fails must have changed nothing, and is repeated.
  void sabotage(std::optional<std::uint32_t> seed);
  [[nodiscard]] int calls_broken() const { return calls_broken_; }
  /// Throws for an error reply.
  Strings call(const std::string& function, const Strings& arguments = {});
  /// Calls a function that takes CLIENT NUMBER twice, as after a lost reply.
  Strings command(const std::string& function, Strings arguments);
  Strings redis(const Strings& words) { return server_.ask(words).parts; }

  [[nodiscard]] Ms now() const { return now_; }
  /// Only moves the clock.
  void tick(Ms span);
  /// Sets Redis's clock forward or back, while no time passes.
  void step_clock(Ms step);
  /// Moves the clock while every supervisor beats.
  void pass(Ms span);
  /// Hears the hints, and does maintenance for as long as they say that some is due.
  void settle();

  /// Joins the fleet, or reloads. A `[handlers.NAME]` table needs no command.
  void join(const std::string& id, std::string toml, Strings queues = {}, bool draining = false);
  void leave(const std::string& id, const std::string& how);
  /// Returns the supervisor that it reaped, or "".
  std::string beat(const std::string& id);
  /// Forgets one that has been reaped.
  void forget(const std::string& id);
  [[nodiscard]] const std::map<std::string, Supervisor>& fleet() const { return fleet_; }

  /// The job's id, or "" if the queue is full.
  std::string push(const Push& job);
  /// The same for a framework's job of that class.
  std::string push_of_class(const std::string& job_class, const Push& job);
  void want_discards(const std::string& handler, bool wanted) {
    call("test_want_discards", {handler, wanted ? "1" : ""});
  }
  /// Reports outcomes, and claims up to `take` jobs.
  std::vector<Taken> exchange(const Worker& worker, const std::vector<Outcome>& outcomes, int take);
  /// The same with any claim, whose answer goes to `answered`.
  std::vector<Taken> exchange(const Worker& worker, const std::vector<Outcome>& outcomes, const ClaimRequest* claim,
                              ClaimAnswer* answered = nullptr);
  [[nodiscard]] ClaimRequest claimant(const std::string& id, int take, bool stale = false) const;
  /// Claims as a worker that has not heard of its supervisor's last reload.
  std::vector<Taken> claim_stale(const Worker& worker, int take);
  /// The worker goes on as if the reply of its last exchange had not come. Returns the `known` jobs that it has lost.
  std::set<std::string> lose_reply(const Worker& worker, const Strings& known);
  /// Puts back the jobs of a worker that has died. Its supervisor has workers 0 and 1.
  void release(const Worker& worker);
  /// Whether the supervisor could start anything.
  bool survey(const std::string& id);

  /// As "STATE ID", by the functions behind `queue jobs`.
  Strings listed_jobs() { return call("test_jobs"); }
  /// Each account's running, cost, waiting and reservations, by its id.
  JsonView accounts() { return JsonView::parse(call("test_accounts").at(0)); }
  /// Has the next call work from what Redis holds.
  void drop_cache() { call("test_drop_cache"); }
  /// What the library's cache has that Redis does not.
  Strings cache_faults() { return call("test_cache_faults"); }

 private:
  struct Calls {
    int last = 0;
    int confirmed = 0;
    int confirmed_before = 0;
  };

  /// Returns how many there were.
  int hear_hints();
  std::optional<Resp> try_sabotaged(const Strings& words);
  JsonObject request_of(const Worker& worker);
  std::set<std::string> recover(const Worker& worker, const Strings& known);

  RedisProcess process_;
  Connection server_{process_.connect()};
  Connection hints_{process_.connect()};
  Ms now_ = 0;
  Ms steps_ = 0;  ///< how far Redis's clock has been set from the true time
  std::optional<std::mt19937> saboteur_;
  int calls_broken_ = 0;
  std::set<Ms> due_;  ///< the times that hints have asked for maintenance at
  int commands_ = 0;
  std::map<std::string, Supervisor> fleet_;
  std::map<Worker, Calls> calls_;
};

}  // namespace queue::rig
