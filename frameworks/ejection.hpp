// Gives jobs back to their framework, each exactly once, by way of the outbox of frameworks/lua/eject.lua.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "redis/plain_link.hpp"

namespace queue {

class Ejection {
 public:
  using OnDone = std::function<void(const std::optional<StoreError>&)>;

  Ejection(const HandlerConfig& handler, Link& store, PlainLink& source)
      : handler_(handler), store_(store), source_(source) {}

  /// First delivers what an ejection that was cut short has left. Each job goes to the head of its list, so `ids` has
  /// the newest first. After a fault it is safe to run again.
  void run(std::vector<std::string> ids, OnDone on_done);
  [[nodiscard]] std::int64_t delivered() const { return delivered_; }

 private:
  void fill_outbox(const std::string& emptied);
  void deliver(std::vector<std::string> reply);

  const HandlerConfig& handler_;
  Link& store_;
  PlainLink& source_;
  std::vector<std::string> ids_;
  std::size_t next_ = 0;
  std::size_t lists_awaited_ = 0;
  std::optional<StoreError> fault_;
  std::int64_t delivered_ = 0;
  OnDone on_done_;
};

}  // namespace queue
