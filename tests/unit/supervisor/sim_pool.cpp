#include "tests/unit/supervisor/sim_pool.hpp"

namespace queue::sim {
namespace {

Policy policy_named(const std::string& digest) { return {digest, {{"a first piece"}, {digest}}}; }

}  // namespace

Pool::Pool(Fleet& fleet, std::string id, Bounds bounds, Duration fallback_poll)
    : fleet_(fleet),
      world_(fleet.world),
      bounds_(bounds),
      shared_{std::move(id)},
      machine_(*this, {.shutdown_grace = 1s, .fallback_poll = fallback_poll}, membership_, pool_, surveys_) {
  handle([this] { machine_.start(policy_named(next_policy_), world_.now()); });
}

void Pool::handle(const Step& event) {
  if (!is_alive_) return;
  event();
  if (machine_.is_done()) return die();
  alarm_.set(machine_.next_deadline());
}

Step Pool::event(Step step) {
  return [this, step = std::move(step)] { handle(step); };
}

void Pool::reload() {
  next_policy_ = std::to_string(world_.below(100));
  handle([this] { machine_.on_reloaded(policy_named(next_policy_), world_.now()); });
}

void Pool::terminate() {
  handle([this] { machine_.on_signal("SIGTERM", world_.now()); });
}

void Pool::die() {
  if (!std::exchange(is_alive_, false)) return;
  for (auto& [number, child] : children_) child.orders.send([worker = child.worker.get()] { worker->orphan(); });
}

void Pool::cut_off(Duration span, bool with_workers) {
  cut_until_ = std::max(cut_until_, world_.now() + span);
  if (with_workers) shared_.cut_until = cut_until_;
  if (subscribed_from_ == Instant::max()) return;
  // Hints are missed until the subscription has been made again, which the supervisor is told of.
  subscribed_from_ = cut_until_ + world_.up_to(100ms);
  world_.at(subscribed_from_, event([this] { membership_.on_subscribed(world_.now()); }));
}

std::vector<Worker*> Pool::living_workers() const {
  std::vector<Worker*> living;
  for (const auto& [number, child] : children_) {
    if (child.worker->is_alive()) living.push_back(child.worker.get());
  }
  return living;
}

// The host

PoolSize Pool::size_pool() {
  PoolSize size{};
  size.min_workers = bounds_.min;
  size.max_workers = bounds_.max;
  return size;
}

GrowthSnapshot Pool::growth_snapshot(const Claimable& claimable) {
  GrowthSnapshot snapshot;
  for (const auto& [handler, count] : claimable) snapshot.demands.push_back({count, concurrency_of(handler)});
  return snapshot;
}

// The link

void Pool::call(const std::function<Step()>& serve) {
  connection_.call(serve, event([this] {
                     membership_.on_call_failed({StoreFault::unreachable, "no reply"}, world_.now());
                   }));
}

void Pool::join(JoinRequest request) {
  call([this, request = std::move(request)] {
    return event([this, reply = fleet_.store.join(id(), request)] { membership_.on_joined(reply, world_.now()); });
  });
}

void Pool::put_policy(const std::vector<std::string>& piece) {
  call([this, piece] {
    fleet_.store.put_policy(piece.front());
    return event([this] { membership_.on_policy_put(world_.now()); });
  });
}

void Pool::beat() {
  call([this] { return event([this, reply = fleet_.store.beat(id())] { membership_.on_beat(reply, world_.now()); }); });
}

void Pool::release(const ReleaseRequest& request) {
  call([this, request] {
    const std::string cursor = world_.sabotage == Sabotage::skip_releases ? "" : fleet_.store.release(id(), request);
    return event([this, cursor] { membership_.on_released(cursor, world_.now()); });
  });
}

void Pool::leave() {
  const auto serve = [this] {
    fleet_.store.leave(id());
    return event([this] { membership_.on_left(); });
  };
  connection_.call(serve, event([this] { membership_.on_leave_failed(); }));
}

void Pool::survey(std::int64_t) {
  const auto serve = [this, policy = policy_] {
    return event([this, reply = fleet_.store.survey(policy)] { surveys_.on_reply(reply, world_.now()); });
  };
  connection_.call(serve, event([this] { surveys_.on_call_failed(world_.now()); }));
}

void Pool::subscribe() {
  fleet_.store.subscribe([this] { deliver_hint(); });
  subscribed_from_ = std::max(cut_until_, world_.now() + world_.delay());
  world_.at(subscribed_from_, event([this] { membership_.on_subscribed(world_.now()); }));
}

void Pool::deliver_hint() {
  if (world_.now() < subscribed_from_ || world_.chance(world_.weather.hint_loss)) return;
  const Step arrival = event([this] {
    world_.trace(id(), "gets a hint");
    membership_.on_hint({Hint::Kind::wake}, world_.now());
  });
  world_.after(world_.delay(), arrival);
  if (world_.chance(world_.weather.repeat)) world_.after(world_.delay(), arrival);
}

void Pool::publish_lease(Instant ends) {
  shared_.status.lease_ends = world_.sabotage == Sabotage::overstate_lease ? ends + 2 * lease : ends;
}

// The workers

bool Pool::start_worker(int number) {
  Child& child = children_.emplace(number, Child{Pipe(world_), Pipe(world_)}).first->second;
  const auto on_message = [this, &child, number](const WorkerMessage& message) {
    child.messages.send(event([this, number, message] {
      if (world_.history != nullptr && message.claimed) world_.trace(id(), "hears", number, encode_json(message));
      pool_.on_message(number, message, world_.now());
    }));
  };
  const auto on_exit = [this, &child, number](bool died, bool had_jobs) {
    WorkerEnd end{.had_jobs = had_jobs};
    if (died) end.death = "SIGKILL";
    child.messages.send(event([this, number] { pool_.on_exited(number); }));
    child.messages.send(event([this, number, end] { pool_.on_gone(number, end, world_.now()); }));
  };
  child.worker = std::make_unique<Worker>(fleet_, shared_, number, Worker::Listener{on_message, on_exit});
  // The process takes a while to read its first order.
  child.orders.send_after(world_.up_to(30ms), [] {});
  return true;
}

void Pool::send(int number, const Order& order) {
  if (order.kind == OrderKind::wake && world_.sabotage == Sabotage::drop_wake_ups) return;
  if (world_.history != nullptr && order.kind != OrderKind::ping)
    world_.trace(id(), "tells", number, encode_json(order));
  Child& child = children_.at(number);
  child.orders.send([&child, order] { child.worker->obey(order); });
}

void Pool::kill(int number) { children_.at(number).worker->exit(true); }

}  // namespace queue::sim
