#include "frameworks/ejection.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/random.hpp"
#include "frameworks/keys.hpp"

namespace queue {

extern const std::string_view give_back_script;

void Ejection::run(std::vector<std::string> ids, OnDone on_done) {
  ids_ = std::move(ids);
  next_ = 0;
  fault_.reset();
  on_done_ = std::move(on_done);
  fill_outbox("");
}

void Ejection::fill_outbox(const std::string& emptied) {
  constexpr std::size_t ids_a_call = 200;
  std::string ids;
  for (std::size_t at = next_; at < std::min(next_ + ids_a_call, ids_.size()); ++at) ids += ids_[at];
  store_.call_replicated("eject", {handler_.name, emptied, random_name(16), ids}, [this](StoreReply reply) {
    if (reply.error) return on_done_(reply.error);
    next_ += std::stoul(reply.parts.at(0));
    if (reply.parts.size() > 1) return deliver(std::move(reply.parts));
    if (next_ < ids_.size()) return fill_outbox("");
    on_done_(std::nullopt);
  });
}

void Ejection::deliver(std::vector<std::string> reply) {
  const std::string outbox = reply.at(1);
  std::map<std::pair<std::string, int>, std::vector<std::string>> by_list;
  for (std::size_t at = 2; at + 2 < reply.size(); at += 3)
    by_list[{reply[at], std::stoi(reply[at + 1])}].push_back(std::move(reply[at + 2]));
  lists_awaited_ = by_list.size();
  for (auto& [place, words] : by_list) {
    const FrameworkList list = list_of(handler_, place.first, place.second);
    words.insert(words.begin(),
                 {"EVAL", std::string(give_back_script), "2", list.key, key_beside("queue-receipts", list.key), outbox,
                  list.oldest == ListEnd::left ? "LPUSH" : "RPUSH"});
    source_.send(list.key, words, [this, outbox, notify = list.notify](const StoreReply& pushed) {
      const std::size_t count = pushed.error ? 0 : std::stoul(pushed.parts.at(0));
      delivered_ += static_cast<std::int64_t>(count);
      if (pushed.error) fault_ = pushed.error;
      if (count > 0 && !notify.empty()) {
        std::vector<std::string> command{"RPUSH", notify};
        command.resize(command.size() + count, "1");
        source_.send(notify, command, [](const StoreReply&) {});
      }
      if (--lists_awaited_ == 0) fault_ ? on_done_(fault_) : fill_outbox(outbox);
    });
  }
}

}  // namespace queue
