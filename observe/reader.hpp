// Reads the store on a thread and a connection of its own, so that no reading can delay the supervisor's heartbeat.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "store/client.hpp"

namespace queue {

/// One reading at a time, with a rest after each, so that Redis has most of its time whatever clients ask for. The
/// thread starts with the first.
class Reader {
 public:
  /// Runs on the thread, and returns what to do with its result on the loop. It catches StoreError itself.
  using Reading = std::function<Action(Client&)>;

  Reader(EventLoop& loop, RedisConfig redis) : loop_(loop), redis_(std::move(redis)) {}
  /// Breaks off the reading that is under way.
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  void add(Reading reading, bool goes_first = false);
  [[nodiscard]] bool is_crowded();

 private:
  void run();

  EventLoop& loop_;
  RedisConfig redis_;
  std::unique_ptr<Client> client_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Reading> waiting_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace queue
