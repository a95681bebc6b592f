#include "supervisor/connection_watch.hpp"

#include <algorithm>
#include <climits>

namespace queue {
namespace {

constexpr int pools_growing_at_once = 8;
constexpr Duration shortest_count_interval = 25ms;
/// A command that comes and goes must not cost a worker.
constexpr Duration lasting_shortage = 1s;

}  // namespace

int workers_until_next_count(int connected, int share) {
  return std::min(share, connected + std::max(1, (share - connected) / pools_growing_at_once));
}

ConnectionWatch::ConnectionWatch(EventLoop& loop, Link& link, PoolMachine& pool, Action on_change)
    : link_(link), pool_(pool), on_change_(std::move(on_change)), recount_(loop) {
  pool.allow_up_to(1, Clock::now());
}

void ConnectionWatch::refresh(Duration max_age) {
  if (Clock::now() - counted_at_ >= (is_tight_ ? shortest_count_interval : max_age)) count();
}

void ConnectionWatch::count() {
  if (std::exchange(is_counting_, true)) return;
  link_.count_clients([this, connected = pool_.connected()](const FactsReply& reply) { on_counted(reply, connected); });
}

void ConnectionWatch::on_counted(const FactsReply& reply, int connected_before) {
  const Instant now = Clock::now();
  is_counting_ = false;
  if (reply.error && reply.error->fault() == StoreFault::unreachable) return;
  counted_at_ = now;
  if (reply.facts.max_clients == 0) {
    is_tight_ = false;
    follow(std::nullopt, now);
    return pool_.allow_up_to(INT_MAX, now);
  }
  // A worker that came or went meanwhile counts as another's connection, which errs on the safe side.
  const int connected = std::min(connected_before, pool_.connected());
  const int share = workers_by_connections(reply.facts.max_clients, reply.facts.clients - connected);
  const int allowed = workers_until_next_count(connected, share);
  is_tight_ = allowed <= std::max(pool_.bounds().max, auto_workers_ceiling);
  follow(share, now);
  pool_.allow_up_to(allowed, now);
  if (allowed == share) return;
  recount_.after(4 * shortest_count_interval, [this] {
    if (pool_.awaits_allowance()) count();
  });
}

void ConnectionWatch::follow(std::optional<int> share, Instant now) {
  if (share && share < share_) {
    lower_since_ = lower_since_.value_or(now);
    if (now - *lower_since_ < lasting_shortage) return;
  }
  lower_since_.reset();
  const auto before = std::exchange(share_, share);
  if (before != share && std::min(before.value_or(INT_MAX), share.value_or(INT_MAX)) <= pool_.bounds().max)
    on_change_();
}

}  // namespace queue
