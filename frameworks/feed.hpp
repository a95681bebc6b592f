// Moves the messages of one key of a framework to the store, as they come or fall due.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "frameworks/arrivals.hpp"
#include "frameworks/holding.hpp"
#include "redis/plain_link.hpp"

namespace queue {

class Feed {
 public:
  /// What the feeds of one handler share.
  struct Context {
    EventLoop& loop;
    const HandlerConfig& handler;
    const RedisConfig& source_config;
    PlainLink& source;
    Link& store;
    std::string store_name;
    bool shares_server = false;  ///< the source is on the store's
    /// Gets a fault that lasts, and then nothing once the feed has got somewhere.
    std::function<void(const Feed&, const std::optional<StoreError>&)> on_health;
  };
  /// Gets the fault that kept the feed from getting through, if any.
  using OnThrough = std::function<void(const std::optional<StoreError>&)>;

  /// After so many in a row, whoever waits is told of the fault. The tries go on.
  static constexpr int failures_to_give_up = 3;

  Feed(Context& context, const FrameworkList& list);
  Feed(Context& context, const FrameworkSet& set);

  /// Looks now, and tells once nothing is left that can be moved. The feed goes on afterwards.
  void when_through(OnThrough action);
  /// From now on it only finishes the batch that is in the holding list, even into a queue that is full.
  void stop_taking();

 private:
  void look();
  void fetch();
  void on_fetched(StoreReply reply);
  [[nodiscard]] IntakeRequest request() const;
  void call_store(const std::vector<std::string>& arguments, void (Feed::*on_answer)(IntakeReply), bool few = false);
  void on_room(IntakeReply answer);
  void push();
  void on_pushed(IntakeReply answer);
  void on_progress();
  void on_failed(const StoreError& error);
  void rest(Duration pause, const std::optional<StoreError>& error = std::nullopt);
  void rest_until_more(std::optional<double> next_due);
  void begin_pass();
  void watch();

  Context& context_;
  std::optional<FrameworkList> list_;
  std::string queue_;
  Holding holding_;
  Timer timer_;
  bool is_busy_ = false;
  bool is_taking_ = true;
  int failures_ = 0;
  OnThrough asked_;      ///< since the last fetch began
  OnThrough answering_;  ///< from before

  std::int64_t room_ = 0;  ///< as the store last said; what is fetched beyond it would stay in the holding list
  IntakeMark mark_;
  std::string batch_;  ///< the name of `arrivals_`
  std::optional<Arrivals> arrivals_;
  std::string done_;  ///< a batch that the store has just said it has; an older word may not survive a restore

  DuePass pass_;
  Instant next_whole_pass_;
  std::optional<PlainLink> watcher_;  ///< its own connection, as it blocks
  bool is_watching_ = false;
  bool is_worth_watching_ = false;
};

/// Runs `action`, with any fault among them, once what it returns has been called `count` times.
[[nodiscard]] Feed::OnThrough when_all(std::size_t count, Feed::OnThrough action);

}  // namespace queue
