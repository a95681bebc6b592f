// All the feeds of one handler, with their connections.
#pragma once

#include <list>
#include <optional>
#include <set>

#include "frameworks/ejection.hpp"
#include "frameworks/feed.hpp"

namespace queue {

class HandlerIntake {
 public:
  /// Reads the queues in `handler.from`. Throws InputError for a bad source.
  HandlerIntake(EventLoop& loop, HandlerConfig handler, const RedisConfig& store);

  [[nodiscard]] const HandlerConfig& handler() const { return handler_; }
  /// Tells once nothing is left that can be moved. A later call takes the place of an earlier one.
  void when_through(Feed::OnThrough action);
  /// From now on it only finishes the batches that are on their way.
  void stop_taking();

 private:
  void open();
  void open_again(const StoreError& error);
  void finish_ejection();
  void start_feeds();
  void ask_feeds();
  void note_health(const Feed& feed, const std::optional<StoreError>& error);

  HandlerConfig handler_;
  RedisConfig source_config_;
  PlainLink source_;
  Link store_;
  Feed::Context context_;
  Ejection ejection_{handler_, store_, source_};
  std::list<Feed> feeds_;
  std::set<const Feed*> failing_;
  Timer timer_;
  int failures_ = 0;
  bool is_taking_ = true;
  Feed::OnThrough on_through_;
};

}  // namespace queue
