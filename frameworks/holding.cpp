#include "frameworks/holding.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include <fmt/core.h>

#include "core/random.hpp"
#include "redis/plain_link.hpp"

namespace queue {

extern const std::string_view hold_script;

namespace {

constexpr std::int64_t messages_a_batch = 256;
constexpr int bytes_a_batch = 1 << 20;

std::string holding_key(const std::string& from, const std::string& store) {
  return fmt::format("{}:{}", key_beside("queue-holding", from), store);
}

}  // namespace

Holding::Holding(const FrameworkList& list, const std::string& store)
    : from_(list.key), key_(holding_key(from_, store)), kind_(list.oldest == ListEnd::left ? "left" : "right") {}

Holding::Holding(const HandlerConfig& handler, const FrameworkSet& set, const std::string& store)
    : from_(set.key), key_(holding_key(from_, store)), kind_("set") {
  if (!set.queue.empty()) return;
  queues_ = handler.from;
  key_ += ':' + handler.name;
}

std::string Holding::mark_name(const std::string& batch) const { return key_ + ':' + batch.substr(0, batch.find('/')); }

std::vector<std::string> Holding::command(const std::string& done, std::int64_t most, const DuePass& pass) const {
  std::vector<std::string> words{"EVAL", std::string(hold_script), "3", from_, key_, key_beside("queue-source", from_)};
  words.insert(words.end(), {done, random_name(16), kind_, std::to_string(std::min(most, messages_a_batch)),
                             std::to_string(bytes_a_batch), fmt::format("{}", pass.since),
                             fmt::format("{}", pass.until), std::to_string(pass.skip)});
  words.insert(words.end(), queues_.begin(), queues_.end());
  return words;
}

HeldBatch Holding::batch_in(std::vector<std::string> reply) {
  HeldBatch batch{.is_new = reply.at(0) == "new"};
  if (!reply.at(1).empty()) batch.skip = std::stoll(reply[1]);
  if (!reply.at(2).empty()) batch.next_due = std::strtod(reply[2].c_str(), nullptr);
  if (reply.size() == 3) return batch;
  batch.name = std::move(reply[3]);
  batch.messages.assign(std::make_move_iterator(reply.begin() + 4), std::make_move_iterator(reply.end()));
  return batch;
}

}  // namespace queue
