#include "schedules/firer.hpp"

#include <algorithm>
#include <utility>

#include "core/log.hpp"
#include "core/wall_time.hpp"
#include "schedules/firing_plan.hpp"

namespace queue {
namespace {

/// Each heartbeat tells of the next firing, so no timer need be long, or go on by a clock that has since been set.
constexpr std::chrono::milliseconds longest_wait = 10s;

void log_firing(const Firing& firing) {
  const std::string time = format_time(WallTime(firing.at_ms));
  if (firing.outcome == FiringOutcome::failed) {
    log::warn("firing failed", {{"schedule", firing.name}, {"at", time}, {"error", firing.error.value_or("")}});
  } else if (firing.outcome == FiringOutcome::skipped) {
    log::info("firing skipped", {{"schedule", firing.name}, {"at", time}, {"unfinished", firing.id.value_or("")}});
  } else {
    log::debug("schedule fired", {{"schedule", firing.name}, {"at", time}, {"id", firing.id.value_or("")}});
  }
}

}  // namespace

void Firer::wake_within(std::chrono::milliseconds delay) {
  if (is_through_ || is_calling_ || delay > longest_wait) return;
  timer_.within(delay, [this] { take(); });
}

void Firer::when_through(Action action) {
  if (is_through_) return action();
  on_through_ = std::move(action);
  wake_within(0ms);
}

void Firer::stop() {
  is_through_ = true;
  timer_.cancel();
}

void Firer::take() {
  is_calling_ = true;
  std::vector<std::string> arguments{supervisor_};
  if (until_) arguments.push_back(std::to_string(until_->count()));
  link_.call("schedule_take", arguments, [this](const StoreReply& reply) {
    if (reply.error) return on_failed(*reply.error);
    on_taken(decode_json<DueSchedules>(reply.parts.at(0)));
  });
}

void Firer::on_taken(const DueSchedules& taken) {
  if (once_ && !until_) until_ = taken.now_ms;
  if (taken.due.empty() || is_through_) {
    failures_ = 0;
    return end_round(once_ && taken.wait_ms ? std::min(*taken.wait_ms, 20ms) : taken.wait_ms);
  }
  link_.call("schedule_fire", {encode_json(plan_firings(taken))}, [this](const StoreReply& reply) {
    if (reply.error) return on_failed(*reply.error);
    for (const Firing& firing : decode_json<std::vector<Firing>>(reply.parts.at(0))) log_firing(firing);
    failures_ = 0;
    end_round(0ms);
  });
}

void Firer::on_failed(const StoreError& error) {
  // The supervisor logs an outage, once for the whole pool.
  const bool is_outage = error.fault() == StoreFault::unreachable;
  if (++failures_ == 1 && !is_outage) log::warn("cannot fire schedules", {{"error", error.what()}});
  if (once_ && !is_outage) return end_round(std::nullopt);
  end_round(whole_ms(reconnect_pause(failures_)) * 1ms);
}

void Firer::end_round(std::optional<std::chrono::milliseconds> wait) {
  is_calling_ = false;
  if (wait) return wake_within(*wait);
  if (!once_) return;
  is_through_ = true;
  if (on_through_) std::exchange(on_through_, {})();
}

}  // namespace queue
