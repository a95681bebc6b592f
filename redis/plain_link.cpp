#include "redis/plain_link.hpp"

#include <deque>
#include <utility>

#include <fmt/core.h>

#include "redis/dialer.hpp"

namespace queue {

class PlainLink::Nodes : public std::enable_shared_from_this<Nodes> {
 public:
  struct Command {
    std::string key;
    WireBytes bytes;
    OnReply on_reply;
    int redirections = 0;
  };

  Nodes(EventLoop& loop, RedisConfig redis, Duration timeout)
      : loop_(loop), redis_(std::move(redis)), timeout_(timeout), first_(node_at("")) {}

  [[nodiscard]] const std::string& describe() const { return first_.dialer->describe(); }

  void submit(Command command) {
    const auto owner = owners_.find(command.key);
    Node& node = owner == owners_.end() ? first_ : *owner->second;
    node.commands.push_back(std::move(command));
    if (node.dialer->connection() == nullptr) return node.dialer->open();
    transmit(node, node.commands.back());
  }

 private:
  struct Node {
    std::unique_ptr<Dialer> dialer;
    std::deque<Command> commands;  ///< that await their replies, in order
  };

  static constexpr int max_redirections = 5;

  Node& node_at(const std::string& address) {
    Node& node = nodes_[address];
    if (node.dialer) return node;
    const auto on_ready = [this, &node] {
      for (const Command& command : node.commands) transmit(node, command);
    };
    node.dialer = std::make_unique<Dialer>(
        loop_, redis_, nullptr, LinkOptions{.starts_private_store = false, .timeout = timeout_},
        Dialer::Events{on_ready, [this, &node](const StoreError& error) { fail(node, error); }});
    return node;
  }

  void transmit(Node& node, const Command& command) {
    node.dialer->connection()->send(command.bytes, [this, &node](Resp reply) { read(node, std::move(reply)); });
  }

  void read(Node& node, Resp reply) {
    Command command = std::move(node.commands.front());
    node.commands.pop_front();
    if (!reply.error) return answer(std::move(command), {std::move(reply.parts)});
    const StoreRefusal refusal = classify_error_reply(*reply.error);
    const auto place = parse_node_address(refusal.moved_to, node.dialer->place().host);
    if (place && ++command.redirections <= max_redirections) {
      Node& owner = node_at(format_host_port(*place));
      owner.dialer->prefer(*place);
      owners_[command.key] = &owner;
      return submit(std::move(command));
    }
    const StoreError error = node.dialer->explain(refusal);
    answer(std::move(command), {.error = error});
    if (refusal.fault != StoreFault::unreachable) return;
    // A new connection finds the primary.
    node.dialer->close();
    fail(node, error);
  }

  void fail(Node& node, const StoreError& error) {
    std::erase_if(owners_, [&node](const auto& owner) { return owner.second == &node; });
    for (Command& command : std::exchange(node.commands, {})) answer(std::move(command), {.error = error});
  }

  void answer(Command command, StoreReply reply) {
    loop_.post([alive = weak_from_this(), on_reply = std::move(command.on_reply), reply = std::move(reply)]() mutable {
      if (!alive.expired()) on_reply(std::move(reply));
    });
  }

  EventLoop& loop_;
  RedisConfig redis_;
  Duration timeout_;
  ByName<Node> nodes_;    ///< by address; the empty one is wherever the URL leads
  ByName<Node*> owners_;  ///< of the keys that have been redirected
  Node& first_;
};

PlainLink::PlainLink(EventLoop& loop, const RedisConfig& redis, Duration timeout)
    : nodes_(std::make_shared<Nodes>(loop, redis, timeout)) {}

PlainLink::~PlainLink() = default;

void PlainLink::send(const std::string& key, const std::vector<std::string>& words, OnReply on_reply) {
  nodes_->submit({key, std::make_shared<const std::string>(encode_command({}, words)), std::move(on_reply)});
}

std::string PlainLink::describe() const { return nodes_->describe(); }

std::string key_beside(std::string_view kind, const std::string& key) {
  const std::size_t open = key.find('{');
  const std::size_t close = open == std::string::npos ? open : key.find('}', open);
  const bool has_tag = close != std::string::npos && close > open + 1;
  return has_tag ? fmt::format("{}:{}", kind, key) : fmt::format("{}:{{{}}}", kind, key);
}

}  // namespace queue
