#include "frameworks/list_survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>

#include "frameworks/keys.hpp"
#include "frameworks/routing.hpp"

namespace queue {
namespace {

constexpr std::string_view kombu_binding = "_kombu.binding.";
constexpr int max_scan_calls = 2000;  // of 1000 keys each, for one pattern on one node
constexpr std::size_t max_surveyed_keys = 2000;

class ListSurveyor {
 public:
  ListSurveyor(EventLoop& loop, PlainLink& link, const HandlerConfig& handler)
      : loop_(loop), link_(link), handler_(handler) {}

  ListSurvey run() {
    const std::string own = lists_of(handler_).front().key;
    if (const StoreReply reply = ask(own, {"LLEN", own}); reply.error) throw StoreError(*reply.error);
    const std::vector<std::string> nodes = keys_of_nodes(own);
    const bool is_celery = handler_.framework == Framework::celery;
    std::set<std::string> lists;
    for (const std::string& node : nodes) {
      scan(node, is_celery ? "*" : fmt::format("*{}*", marker()), "list", lists);
      if (is_celery) scan(node, fmt::format("*{}*", kombu_binding), "set", bindings_);
    }
    for (const std::string& key : bindings_) celery_prefixes_.insert(key.substr(0, key.find(kombu_binding)));
    for (const std::string& key : lists) look_at(key);
    return std::move(survey_);
  }

 private:
  StoreReply ask(const std::string& key, const std::vector<std::string>& words) {
    std::optional<StoreReply> reply;
    link_.send(key, words, [&](StoreReply answer) { reply = std::move(answer); });
    loop_.run_until([&] { return reply.has_value(); });
    if (reply->error && reply->error->fault() == StoreFault::unreachable) throw StoreError(*reply->error);
    return std::move(*reply);
  }

  std::string first_part(const std::string& key, const std::vector<std::string>& words) {
    StoreReply reply = ask(key, words);
    return reply.parts.empty() ? "" : std::move(reply.parts.front());
  }

  /// A key on each primary. The link sends a command to the node that its key was last redirected to.
  std::vector<std::string> keys_of_nodes(const std::string& first) {
    constexpr int probes = 100;
    std::vector<std::string> keys;
    std::set<std::string> seen;
    std::string key = first;
    for (int probe = 0; probe < probes; ++probe) {
      const std::string info = first_part(key, {"INFO"});
      if (info.empty()) return {first};
      const std::string_view run_id = std::string_view(info).substr(info.find("run_id:") + 1, 48);
      if (seen.emplace(run_id).second) {
        keys.push_back(key);
        survey_.servers.push_back(parse_server_info(info));
      }
      if (survey_.servers.front().mode != "cluster") break;
      key = fmt::format("queue-holding:probe:{}", probe);
      ask(key, {"LLEN", key});
    }
    return keys;
  }

  void scan(const std::string& node, const std::string& pattern, const char* type, std::set<std::string>& keys) {
    std::string cursor = "0";
    for (int call = 0; call < max_scan_calls && keys.size() < max_surveyed_keys; ++call) {
      const StoreReply reply = ask(node, {"SCAN", cursor, "MATCH", pattern, "COUNT", "1000", "TYPE", type});
      if (reply.parts.empty()) {
        survey_.gap = "it refuses SCAN";
        return;
      }
      cursor = reply.parts.front();
      keys.insert(reply.parts.begin() + 1, reply.parts.end());
      if (cursor == "0") return;
    }
    survey_.gap = "it has too many keys to look through";
  }

  [[nodiscard]] std::string_view marker() const {
    return handler_.framework == Framework::sidekiq ? "queue:" : "queues:";
  }

  /// A Celery list has no marker. Its prefix is the longest that kombu's own keys have too.
  [[nodiscard]] SurveyedList celery_list(const std::string& key) const {
    std::size_t length = key.starts_with(handler_.source.prefix) ? handler_.source.prefix.size() : 0;
    for (const std::string& prefix : celery_prefixes_) {
      if (key.starts_with(prefix)) length = std::max(length, prefix.size());
    }
    return {key, key.substr(0, length), key.substr(length, key.find("\x06\x16", length) - length)};
  }

  [[nodiscard]] SurveyedList marked_list(const std::string& key) const {
    const std::string& prefix = handler_.source.prefix;
    const std::size_t length = key.starts_with(prefix + std::string(marker())) ? prefix.size() : key.find(marker());
    return {key, key.substr(0, length), key.substr(length + marker().size())};
  }

  void look_at(const std::string& key) {
    // These hold our own batches, Laravel's wake-up tokens, and replies to Celery's remote control.
    if (key.starts_with("queue-holding:") || key.ends_with(":notify") || key.find(".pidbox") != std::string::npos)
      return;
    const bool is_celery = handler_.framework == Framework::celery;
    SurveyedList list = is_celery ? celery_list(key) : marked_list(key);
    const bool is_named_so = is_celery ? bindings_.contains(list.prefix + std::string(kombu_binding) + list.queue)
                                       : list.prefix == handler_.source.prefix;
    if (!is_named_so && route_message(handler_, first_part(key, {"LINDEX", key, "0"})).fault) return;
    const std::string length = first_part(key, {"LLEN", key});
    std::from_chars(length.data(), length.data() + length.size(), list.jobs);
    if (list.jobs > 0) survey_.lists.push_back(std::move(list));
  }

  EventLoop& loop_;
  PlainLink& link_;
  const HandlerConfig& handler_;
  ListSurvey survey_;
  std::set<std::string> bindings_;
  std::set<std::string> celery_prefixes_;
};

}  // namespace

ListSurvey survey_lists(EventLoop& loop, PlainLink& link, const HandlerConfig& handler) {
  return ListSurveyor(loop, link, handler).run();
}

}  // namespace queue
