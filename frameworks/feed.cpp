#include "frameworks/feed.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/random.hpp"

namespace queue {
namespace {

constexpr Duration poll_interval = 1s;
/// Celery uses only every third step of priority, unless it is set up otherwise.
constexpr Duration rare_poll_interval = 5s;
/// A batch that a dead pool has left in the holding list is found this soon.
constexpr Duration watch_time = 2s;
constexpr Duration full_queue_pause = 100ms;
/// One pool moves a backlog faster than several that fetch each batch and then find it taken.
constexpr Duration giving_way = 200ms;
/// How far back a quick pass over a sorted set looks.
constexpr double recent_seconds = 10;
/// What each due member of another queue adds to the time between whole passes.
constexpr Duration pause_for_a_stranger = 200us;

double unix_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

Feed::Feed(Context& context, const FrameworkList& list)
    : context_(context),
      list_(list),
      queue_(list.queue),
      holding_(list, context.store_name),
      timer_(context.loop),
      is_worth_watching_(list.step == 0) {
  timer_.after(0s, [this] { look(); });
}

Feed::Feed(Context& context, const FrameworkSet& set)
    : context_(context), queue_(set.queue), holding_(context.handler, set, context.store_name), timer_(context.loop) {
  timer_.after(0s, [this] { look(); });
}

void Feed::when_through(OnThrough action) {
  asked_ = std::move(action);
  look();
}

void Feed::stop_taking() {
  is_taking_ = false;
  watcher_.reset();
}

void Feed::look() {
  if (std::exchange(is_busy_, true)) return;
  timer_.cancel();
  if (!list_) begin_pass();
  if (room_ > 0) return fetch();
  if (asked_) answering_ = std::exchange(asked_, {});
  call_store({encode_json(request())}, &Feed::on_room);
}

IntakeRequest Feed::request() const {
  const HandlerConfig& handler = context_.handler;
  // What falls due was accepted long ago, as a retry of ours was, and must not hold up other queues in a shared set.
  return {handler.name, handler.framework != Framework::sidekiq,
          list_ && is_taking_ ? std::optional(queue_) : std::nullopt};
}

void Feed::call_store(const std::vector<std::string>& arguments, void (Feed::*on_answer)(IntakeReply), bool few) {
  context_.store.call_replicated(few ? "intake_few" : "intake", arguments, [=, this](const StoreReply& reply) {
    if (!reply.error) return (this->*on_answer)(decode_json<IntakeReply>(reply.parts.at(0)));
    if (reply.error->fault() == StoreFault::out_of_memory && !few && (context_.shares_server || !is_taking_))
      return call_store(arguments, on_answer, true);
    room_ = 0;
    on_failed(*reply.error);
  });
}

void Feed::on_room(IntakeReply answer) {
  room_ = answer.room;
  if (room_ > 0) return fetch();
  on_progress();
  rest(full_queue_pause);
}

/// Due jobs of queues that nobody serves pile up in a shared set. They must not make ours late, or be read each second.
void Feed::begin_pass() {
  const double now = unix_seconds();
  const bool is_whole = Clock::now() >= next_whole_pass_;
  pass_ = {.since = is_whole ? -HUGE_VAL : pass_.until - recent_seconds, .until = now};
}

void Feed::fetch() {
  if (asked_) answering_ = std::exchange(asked_, {});
  context_.source.send(holding_.key(), holding_.command(std::exchange(done_, {}), is_taking_ ? room_ : 0, pass_),
                       [this](StoreReply reply) { on_fetched(std::move(reply)); });
}

void Feed::on_fetched(StoreReply reply) {
  if (reply.error) return on_failed(*reply.error);
  HeldBatch batch = Holding::batch_in(std::move(reply.parts));
  pass_.skip = batch.skip.value_or(pass_.skip);
  if (batch.name.empty() && room_ == 0) return rest(full_queue_pause);
  if (batch.name.empty()) return batch.skip ? fetch() : rest_until_more(batch.next_due);
  is_worth_watching_ = list_.has_value();
  if (batch.is_new && list_ && !list_->notify.empty()) {
    context_.source.send(list_->notify, {"LTRIM", list_->notify, std::to_string(batch.messages.size()), "-1"},
                         [](const StoreReply&) {});
  }
  batch_ = std::move(batch.name);
  arrivals_.emplace(context_.handler, queue_, list_ ? list_->step : 0, std::move(batch.messages));
  push();
}

void Feed::push() {
  IntakeRequest offer = request();
  offer.mark_name = holding_.mark_name(batch_);
  offer.known = mark_;
  offer.start = {batch_, mark_.batch == batch_ ? mark_.taken : 0};
  call_store(arrivals_->arguments(std::move(offer)), &Feed::on_pushed);
}

void Feed::on_pushed(IntakeReply answer) {
  mark_ = std::move(answer.mark).value();
  room_ = answer.room;
  const bool is_whole = mark_.batch == batch_ && mark_.taken >= arrivals_->size();
  if (!answer.is_stale && !is_whole) return room_ > 0 ? push() : rest(full_queue_pause);
  on_progress();
  arrivals_.reset();
  if (is_whole && !answer.is_stale) done_ = batch_;
  if (!answer.is_stale || mark_.batch != batch_ || answering_ || asked_) return fetch();
  rest(std::chrono::duration_cast<Duration>(giving_way * (1 + random_fraction())));
}

void Feed::on_progress() {
  if (std::exchange(failures_, 0) >= failures_to_give_up) context_.on_health(*this, std::nullopt);
}

void Feed::on_failed(const StoreError& error) {
  const Duration pause = reconnect_pause(++failures_);
  if (failures_ == failures_to_give_up) context_.on_health(*this, error);
  if (failures_ >= failures_to_give_up) return rest(pause, error);
  arrivals_.reset();
  is_busy_ = false;
  timer_.after(pause, [this] { look(); });
}

void Feed::rest_until_more(std::optional<double> next_due) {
  on_progress();
  if (list_) {
    if (is_worth_watching_ && is_taking_) watch();
    return rest(is_worth_watching_ ? watch_time : list_->step % 3 == 0 ? poll_interval : rare_poll_interval);
  }
  if (pass_.since == -HUGE_VAL) next_whole_pass_ = Clock::now() + pass_.skip * pause_for_a_stranger;
  const double seconds = std::clamp(next_due.value_or(HUGE_VAL) - unix_seconds(), 0.02, in_seconds(poll_interval));
  rest(std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds)));
}

void Feed::rest(Duration pause, const std::optional<StoreError>& error) {
  arrivals_.reset();
  is_busy_ = false;
  if (is_taking_ || asked_) timer_.after(asked_ ? 0s : pause, [this] { look(); });
  if (answering_) std::exchange(answering_, {})(error);
}

/// Moving a list's element onto the end that it came from changes nothing, and so is a way to wait for one.
void Feed::watch() {
  if (std::exchange(is_watching_, true)) return;
  constexpr Duration longest_block = 30s;
  if (!watcher_) watcher_.emplace(context_.loop, context_.source_config, longest_block + 5s);
  const std::string& key = list_->key;
  watcher_->send(key, {"BLMOVE", key, key, "LEFT", "LEFT", std::to_string(longest_block / 1s)},
                 [this](const StoreReply& reply) {
                   is_watching_ = false;
                   if (!reply.error) look();
                 });
}

Feed::OnThrough when_all(std::size_t count, Feed::OnThrough action) {
  if (count == 0) action(std::nullopt);
  const auto state = std::make_shared<std::pair<std::size_t, std::optional<StoreError>>>(count, std::nullopt);
  return [state, action = std::move(action)](const std::optional<StoreError>& error) {
    if (error) state->second = error;
    if (--state->first == 0) action(state->second);
  };
}

}  // namespace queue
