#include "migration/old_pools.hpp"

#include <charconv>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/text.hpp"
#include "fleet/neighbours.hpp"

namespace queue {
namespace {

/// With the size of a page, this bounds the search of a server that holds much else to a million keys.
constexpr int max_pages_of_keys = 1000;
constexpr std::string_view keys_a_page = "1000";

std::int64_t leading_integer(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// The namespace, in braces, if `name` is that and a colon followed by `topic`.
std::optional<std::string> namespace_of(std::string_view name, std::string_view topic) {
  const std::size_t end = name.find("}:");
  if (end == std::string_view::npos || name.substr(end + 2) != topic) return std::nullopt;
  return std::string(name.substr(0, end + 1));
}

/// A member's row is MessagePack, in which its identity stands as JSON.
bool is_dead_member(std::string_view row) {
  const std::size_t start = row.find(R"({"place":)");
  const std::size_t end = row.find('}', row.find(R"("birth":)", start));
  return end != std::string_view::npos && is_provably_dead(std::string(row.substr(start, end + 1 - start)));
}

class PoolSearch : public std::enable_shared_from_this<PoolSearch> {
 public:
  PoolSearch(Visit visit, bool searches_keys, std::function<void(PoolSightings)> on_found)
      : visit_(std::move(visit)), searches_keys_(searches_keys), on_found_(std::move(on_found)) {}

  void start() {
    visit_.connection.send_all({encode_command({"PUBSUB", "CHANNELS", "{*}:hints"}),
                                encode_command({"INFO", "keyspace"}), encode_command({"TIME"})},
                               [self = shared_from_this()](const std::vector<Resp>& replies) {
                                 self->note_server(replies[0], replies[1], replies[2]);
                                 self->go_on();
                               });
  }

 private:
  void note_server(const Resp& channels, const Resp& keyspace, const Resp& time) {
    if (channels.error) found_.channels_refusal = classify_error_reply(*channels.error);
    for (const std::string& channel : channels.parts) {
      if (const auto key = namespace_of(channel, "hints")) found_.listening.insert(*key);
    }
    std::set<int> databases{visit_.database};
    for (const std::string& text : keyspace.parts) {
      for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with("db")) databases.insert(static_cast<int>(leading_integer(line.substr(2))));
      }
    }
    for (const int database : databases) unread_.insert({database, visit_.key});
    if (searches_keys_) unsearched_ = std::move(databases);
    if (time.parts.size() == 2) now_ms_ = leading_integer(time.parts[0]) * 1000 + leading_integer(time.parts[1]) / 1000;
  }

  void go_on() {
    const bool is_decided = found_.channels_refusal || !found_.listening.empty() || !found_.leased.empty();
    if (!unread_.empty()) {
      read_leases(unread_.extract(unread_.begin()).value());
    } else if (!is_decided && !unsearched_.empty()) {
      search_keys(unsearched_.extract(unsearched_.begin()).value(), "0");
    } else {
      on_found_(std::move(found_));
    }
  }

  /// `on_replies` gets one for each command, or nothing at all if the database is closed to this user.
  void ask_in(int database, std::vector<std::string> commands, std::function<void(std::vector<Resp>)> on_replies) {
    if (database == visit_.database) return visit_.connection.send_all(commands, std::move(on_replies));
    commands.insert(commands.begin(), encode_command({"SELECT", std::to_string(database)}));
    commands.push_back(encode_command({"SELECT", std::to_string(visit_.database)}));
    visit_.connection.send_all(commands, [on_replies = std::move(on_replies)](const std::vector<Resp>& replies) {
      on_replies(replies.front().error ? std::vector<Resp>{} : std::vector(replies.begin() + 1, replies.end() - 1));
    });
  }

  void read_leases(const NamespacePlace& place) {
    ask_in(place.database,
           {encode_command({"HGET", place.key + ":meta", "format"}),
            encode_command({"ZRANGE", place.key + ":leases", "0", "-1", "WITHSCORES"}),
            encode_command({"HGETALL", place.key + ":members"})},
           [self = shared_from_this(), place](const std::vector<Resp>& replies) {
             if (!replies.empty() && replies[0].parts == std::vector<std::string>{"1"}) {
               self->note_leases(place, replies[1].parts, replies[2].parts);
             }
             self->go_on();
           });
  }

  void note_leases(const NamespacePlace& place, const std::vector<std::string>& leases,
                   const std::vector<std::string>& members) {
    found_.stored.insert(place);
    std::set<std::string> dead;
    for (std::size_t at = 0; at + 1 < members.size(); at += 2) {
      if (is_dead_member(members[at + 1])) dead.insert(members[at]);
    }
    for (std::size_t at = 0; at + 1 < leases.size(); at += 2) {
      if (dead.contains(leases[at])) continue;
      if (leading_integer(leases[at + 1]) < now_ms_) {
        found_.some_lapsed = true;
      } else {
        found_.leased.insert(place);
      }
    }
  }

  void search_keys(int database, const std::string& cursor) {
    ask_in(database, {encode_command({"SCAN", cursor, "MATCH", "{*}:leases", "COUNT", keys_a_page})},
           [self = shared_from_this(), database](const std::vector<Resp>& replies) {
             self->note_keys(database, replies.empty() ? std::vector<std::string>{} : replies.front().parts);
           });
  }

  /// `page` is the next cursor, then keys.
  void note_keys(int database, const std::vector<std::string>& page) {
    for (const std::string& name : page) {
      const auto key = namespace_of(name, "leases");
      if (key && *key != visit_.key) unread_.insert({database, *key});
    }
    if (page.empty() || page.front() == "0" || ++pages_ >= max_pages_of_keys) return go_on();
    search_keys(database, page.front());
  }

  Visit visit_;
  bool searches_keys_;
  std::function<void(PoolSightings)> on_found_;
  PoolSightings found_;
  std::int64_t now_ms_ = 0;
  std::set<NamespacePlace> unread_;
  std::set<int> unsearched_;
  int pages_ = 0;
};

}  // namespace

void find_old_pools(const Visit& visit, bool searches_keys, std::function<void(PoolSightings)> on_found) {
  std::make_shared<PoolSearch>(visit, searches_keys, std::move(on_found))->start();
}

}  // namespace queue
