#include "jobs/explain.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"

namespace queue {
namespace {

struct Cause {
  std::optional<WaitReason> reason;
  std::optional<std::string> subject;
  std::string message;
  SizeHold size_hold = SizeHold::none;
};

std::string time_left(Duration span) { return format_duration(std::max(span, Duration{})); }

std::string figures_of(const Obstacle& obstacle) {
  using Setting = Obstacle::Setting;
  const Setting setting = obstacle.setting;
  if (obstacle.max == 0)
    return fmt::format("a {} of 0 admits nothing", setting == Setting::limit    ? "limit"
                                                   : setting == Setting::budget ? "budget"
                                                                                : "rate");
  const std::string window = format_duration(obstacle.window);
  const bool counts_jobs = setting == Setting::limit || setting == Setting::rate;
  const std::string what = setting == Setting::limit    ? "jobs running"
                           : setting == Setting::rate   ? "starts used in the last " + window
                           : setting == Setting::budget ? "cost units in use"
                                                        : "tokens used in the last " + window;
  return fmt::format(
      "{} of {} {}{}{}{}", obstacle.used, obstacle.max, what,
      obstacle.reserved > 0 ? fmt::format(", {} reserved for a job that goes first", obstacle.reserved) : "",
      counts_jobs ? "" : fmt::format(", needs {}", obstacle.needs),
      obstacle.paced ? ", and starts are spread evenly" : "");
}

WaitReason reason_of(const Obstacle& obstacle) {
  if (obstacle.kind == "oversized") return WaitReason::cost_exceeds_budget;
  const bool of_queue = obstacle.account == "q";
  switch (obstacle.setting) {
    case Obstacle::Setting::paused: return WaitReason::paused;
    case Obstacle::Setting::limit: return of_queue ? WaitReason::queue_limit : WaitReason::group_limit;
    case Obstacle::Setting::budget: return of_queue ? WaitReason::queue_budget : WaitReason::group_budget;
    default: return WaitReason::rate_limit;
  }
}

std::string sentence_of(const Obstacle& obstacle) {
  const char* kind = obstacle.account == "q" ? "queue" : obstacle.account == "g" ? "group" : "handler";
  const std::string subject = fmt::format("{} \"{}\"", kind, obstacle.name);
  const WaitReason reason = reason_of(obstacle);
  if (reason == WaitReason::paused) {
    return obstacle.opens_in ? fmt::format("{} is paused for another {}", subject, time_left(*obstacle.opens_in))
                             : fmt::format("{} is paused until `queue resume --{} {}`", subject, kind, obstacle.name);
  }
  if (reason == WaitReason::cost_exceeds_budget) {
    const bool is_budget = obstacle.setting == Obstacle::Setting::budget;
    return fmt::format("waiting aside: needs {} {}, but {} allows {}{} in all ({})", obstacle.needs,
                       is_budget ? "cost units" : "tokens", subject, obstacle.max,
                       is_budget ? "" : " every " + format_duration(obstacle.window), obstacle.by);
  }
  return fmt::format("waiting for {}: {}{} ({})", subject, figures_of(obstacle),
                     obstacle.opens_in ? ", room in " + time_left(*obstacle.opens_in) : "", obstacle.by);
}

std::string suspect_sentence(std::int64_t max_suspects) {
  return "waiting aside: a host or a worker died while it ran, so it may share a host with " +
         (max_suspects > 1 ? "at most " + counted(max_suspects - 1, "other such job") : "no other such job");
}

Cause from_pool(const SupervisorReport& pool, const WaitFacts& facts) {
  const std::string& handler = facts.job.handler;
  const std::string where = fmt::format("{} (pid {})", pool.host, pool.pid);
  const auto blocked = pool.blocked.find(handler);
  const bool has_own_size = facts.job.memory_bytes || facts.job.reached_bytes;
  if (const SizeHold hold = size_hold_of(pool, facts); hold != SizeHold::none && !is_failing(pool, handler))
    return {WaitReason::memory, handler, describe_size_hold(hold, pool, facts), hold};
  if (blocked != pool.blocked.end() && !(has_own_size && blocked->second.reason == WaitReason::memory)) {
    const auto& [reason, message] = blocked->second;
    return {reason, handler,
            reason == WaitReason::handler_failing
                ? fmt::format("handler \"{}\" cannot start on {}: {}", handler, where, message)
                : fmt::format("waiting on {}: {}", where, message)};
  }
  if (facts.suspects) return {WaitReason::pool_full, handler, suspect_sentence(*facts.suspects)};
  if (facts.alone && busy_workers(pool) > 0) {
    return {WaitReason::pool_full, handler,
            fmt::format("waiting to run alone on {}, as workers have died under it", where)};
  }
  const bool has_room = has_slot_for(pool, handler);
  if (!has_room && pool.constraint == "memory") {
    return {WaitReason::memory, handler,
            fmt::format("waiting on {}: another worker would not fit in its memory", where)};
  }
  if (!has_room && pool.sizing == "connections" && std::ssize(pool.workers) >= pool.max_workers) {
    return {WaitReason::pool_full, handler,
            fmt::format("waiting for a worker: {} are busy on {}, and another would leave Redis too few connections "
                        "(maxclients)",
                        pool.workers.size(), where)};
  }
  if (has_room || std::ssize(pool.workers) < pool.max_workers)
    return {WaitReason::ready, {}, "ready: it starts when its turn comes"};
  return {WaitReason::pool_full, handler,
          fmt::format("waiting for a worker: {} of {} are busy on {} (pool.max_workers)", pool.workers.size(),
                      pool.max_workers, where)};
}

/// How far a pool is from taking the job. A failing handler is the reason only if it fails on every pool.
int distance_of(const Cause& cause) {
  if (cause.reason == WaitReason::ready) return 0;
  if (cause.reason == WaitReason::pool_full) return 1;
  if (cause.size_hold == SizeHold::too_large) return 4;
  return cause.reason == WaitReason::handler_failing ? 3 : 2;
}

/// The pool that is nearest to taking the job speaks for the fleet.
Cause from_fleet(const WaitFacts& facts) {
  std::optional<Cause> nearest;
  for (const SupervisorReport& pool : facts.pools) {
    Cause cause = from_pool(pool, facts);
    if (!nearest || distance_of(cause) < distance_of(*nearest)) nearest = std::move(cause);
  }
  if (nearest) return *nearest;
  const JobView& job = facts.job;
  return {WaitReason::no_worker, job.handler,
          facts.supervisors == 0
              ? "no supervisor is running; start one with `queue work`"
              : fmt::format(R"(no supervisor that takes jobs both has handler "{}" and serves queue "{}")", job.handler,
                            job.queue)};
}

std::string sentence_of(const JobsAhead& ahead, const JobView& job) {
  const std::string key = job.order ? "order key \"" + *job.order : "debounce key \"" + job.debounce.value_or("");
  const std::string state = ahead.state == "dead"
                                ? "is dead, and holds the rest until it is retried, cancelled or purged"
                            : ahead.state == "cancelled" ? "was cancelled, and whose process is being ended"
                                                         : "is " + ahead.state;
  if (ahead.count == 1) return fmt::format("behind job {} of {}\", which {}", ahead.first, key, state);
  return fmt::format("behind {} of {}\", from job {}, which {}, to job {}", counted(ahead.count, "job"), key,
                     ahead.first, state, ahead.last);
}

Cause cause_of(const WaitFacts& facts) {
  const JobView& job = facts.job;
  const std::string error = job.error ? ": " + excerpt(*job.error, 200) : "";
  if (job.state == "delayed") {
    return {.reason = WaitReason::delayed,
            .message = fmt::format("due in {}{}{}", time_left(facts.due_in_ms.value_or(0) * 1ms),
                                   error.empty() ? "" : ", after" + error,
                                   facts.ahead ? ", and " + sentence_of(*facts.ahead, job) : "")};
  }
  if (facts.ahead)
    return {WaitReason::order, job.order ? job.order : job.debounce, "waiting " + sentence_of(*facts.ahead, job)};
  if (facts.obstacle) return {reason_of(*facts.obstacle), facts.obstacle->name, sentence_of(*facts.obstacle)};
  if (job.state == "waiting") return from_fleet(facts);
  if (job.state == "running")
    return {.message = fmt::format("not waiting: it is running, in attempt {}", job.attempts)};
  if (job.state == "dead") return {.message = fmt::format("not waiting: it is dead until `queue retry`{}", error)};
  if (job.state == "failed")
    return {.message = "not waiting: it has failed, and any retry is its framework's, as a new job" + error};
  return {.message = job.state == "succeeded" ? "not waiting: it has succeeded"
                                              : "not waiting: it was cancelled" + (job.expires_at_ms ? error : "")};
}

}  // namespace

Explanation explain(const WaitFacts& facts) {
  Cause cause = cause_of(facts);
  return {facts.job.id,    facts.job.state,     cause.reason,     std::move(cause.subject), std::move(cause.message),
          cause.size_hold, facts.job.job_class, facts.job.discard};
}

Explanation explain_job(Client& client, const std::string& id) {
  return explain(parse_wait_facts(client.call("why", {id})));
}

JsonObject to_json(const Explanation& why) { return json_with_nulls(why); }

}  // namespace queue
