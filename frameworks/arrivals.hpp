// A batch of a framework's messages as calls to the store. The other side is frameworks/lua/intake.lua.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "frameworks/lacking.hpp"
#include "frameworks/routing.hpp"

namespace queue {

/// How far the store is with a holding list; see frameworks/holding.hpp.
struct IntakeMark {
  std::string batch;
  std::size_t taken = 0;
};
BOOST_DESCRIBE_STRUCT(IntakeMark, (), (batch, taken))

struct IntakeRequest {
  std::string handler;
  bool wants_discards = false;           ///< see frameworks/lua/discards.lua
  std::optional<std::string> queue;      ///< whose max_waiting applies, if one does
  std::optional<std::string> mark_name;  ///< without it, the call only asks for `room`
  IntakeMark known;
  IntakeMark start;  ///< of the messages in this call
  std::vector<LackingArgument> lacking;
  std::optional<std::string> fault;  ///< why the call's one message cannot be read
};
BOOST_DESCRIBE_STRUCT(IntakeRequest, (), (handler, wants_discards, queue, mark_name, known, start, lacking, fault))

struct IntakeReply {
  std::optional<IntakeMark> mark;
  bool is_stale = false;  ///< the store had another mark than `known`, and took nothing
  std::int64_t room = 0;  ///< for how many more jobs
};
BOOST_DESCRIBE_STRUCT(IntakeReply, (), (mark, is_stale, room))

class Arrivals {
 public:
  /// `queue` is where the messages were, unless that is a set which all queues share. `step` is that of their list.
  Arrivals(const HandlerConfig& handler, const std::string& queue, int step, std::vector<std::string> messages);

  [[nodiscard]] std::size_t size() const { return arrivals_.size(); }
  /// For the messages from `request.start` on, as far as one call can have them. Fills in `lacking` and `fault`.
  [[nodiscard]] std::vector<std::string> arguments(IntakeRequest request) const;

 private:
  struct Arrival {
    NewJob job;
    Routing routing;
  };

  [[nodiscard]] std::string extras_of(const Arrival& arrival) const;

  int step_;
  std::vector<Arrival> arrivals_;
};

}  // namespace queue
