#include "frameworks/handler_intake.hpp"

#include <utility>

#include "core/log.hpp"
#include "core/random.hpp"
#include "frameworks/source.hpp"
#include "store/library.hpp"

namespace queue {

HandlerIntake::HandlerIntake(EventLoop& loop, HandlerConfig handler, const RedisConfig& store)
    : handler_(std::move(handler)),
      source_config_(source_of(handler_, store)),
      source_(loop, source_config_),
      store_(loop, store, store_library(), {.starts_private_store = false}),
      context_{.loop = loop,
               .handler = handler_,
               .source_config = source_config_,
               .source = source_,
               .store = store_,
               .shares_server = is_one_server(source_config_, store),
               .on_health = std::bind_front(&HandlerIntake::note_health, this)},
      timer_(loop) {
  open();
}

void HandlerIntake::open() {
  store_.call_replicated("intake_open", {random_name(12)}, [this](const StoreReply& reply) {
    if (reply.error) return open_again(*reply.error);
    context_.store_name = reply.parts.at(0);
    is_taking_ ? finish_ejection() : start_feeds();
  });
}

/// Its jobs are the oldest, and so go first if they can.
void HandlerIntake::finish_ejection() {
  ejection_.run({}, [this](const std::optional<StoreError>& error) {
    if (error) timer_.after(1s, [this] { finish_ejection(); });
    if (feeds_.empty()) start_feeds();
  });
}

void HandlerIntake::open_again(const StoreError& error) {
  timer_.after(reconnect_pause(++failures_), [this] { open(); });
  if (failures_ == Feed::failures_to_give_up && is_taking_)
    log::warn("cannot move the framework's jobs", {{"handler", handler_.name}, {"error", error.what()}});
  if (failures_ >= Feed::failures_to_give_up && on_through_) std::exchange(on_through_, {})(error);
}

void HandlerIntake::start_feeds() {
  for (const FrameworkList& list : lists_of(handler_)) feeds_.emplace_back(context_, list);
  for (const FrameworkSet& set : sets_of(handler_)) feeds_.emplace_back(context_, set);
  if (!is_taking_) stop_taking();
  if (on_through_) ask_feeds();
}

void HandlerIntake::when_through(Feed::OnThrough action) {
  on_through_ = std::move(action);
  if (!feeds_.empty()) ask_feeds();
}

void HandlerIntake::ask_feeds() {
  const auto each = when_all(feeds_.size(), std::exchange(on_through_, {}));
  for (Feed& feed : feeds_) feed.when_through(each);
}

void HandlerIntake::stop_taking() {
  is_taking_ = false;
  for (Feed& feed : feeds_) feed.stop_taking();
}

void HandlerIntake::note_health(const Feed& feed, const std::optional<StoreError>& error) {
  if (!is_taking_) return;
  if (!error) {
    if (failing_.erase(&feed) > 0 && failing_.empty())
      log::info("moving the framework's jobs again", {{"handler", handler_.name}});
  } else if (failing_.insert(&feed).second && failing_.size() == 1) {
    log::warn("cannot move the framework's jobs", {{"handler", handler_.name}, {"error", error->what()}});
  }
}

}  // namespace queue
