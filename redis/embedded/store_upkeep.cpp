#include "redis/embedded/store_upkeep.hpp"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include <hiredis.h>

#include "redis/embedded/store_folder.hpp"
#include "redis/server_facts.hpp"

namespace queue {
namespace {

constexpr Bytes waste_when_quiet = 2_MiB;
constexpr Bytes waste_when_busy = 64_MiB;
constexpr Bytes busy_growth_a_look = 64_KiB;

Bytes size_of_data_files() {
  Bytes total;
  std::error_code error;
  for (std::filesystem::directory_iterator file("appendonlydir", error); file != end(file); file.increment(error)) {
    const auto size = file->file_size(error);
    if (!error) total.count += static_cast<std::int64_t>(size);
  }
  return total;
}

/// Nothing if the server refuses the command, or does not answer in time.
std::optional<std::string> ask_own_server(const std::string& command) {
  constexpr timeval patience{.tv_usec = 250'000};
  const std::unique_ptr<redisContext, void (*)(redisContext*)> connection(
      redisConnectUnixWithTimeout(store_file::socket, patience), redisFree);
  if (!connection || connection->err != 0 || redisSetTimeout(connection.get(), patience) != REDIS_OK) return {};
  const std::unique_ptr<redisReply, void (*)(void*)> reply(
      static_cast<redisReply*>(redisCommand(connection.get(), command.c_str())), freeReplyObject);
  if (!reply || reply->type == REDIS_REPLY_ERROR) return {};
  return std::string(reply->str, reply->len);
}

}  // namespace

bool is_worth_rewriting(const StoreSizes& now, const std::optional<StoreSizes>& rewritten, bool is_busy) {
  const auto amount = [](Bytes size) { return static_cast<double>(std::max<std::int64_t>(size.count, 1)); };
  const double on_disk_a_byte = rewritten ? std::max(1.0, amount(rewritten->files) / amount(rewritten->memory)) : 1;
  return amount(now.files) >
         2 * on_disk_a_byte * amount(now.memory) + amount(is_busy ? waste_when_busy : waste_when_quiet);
}

Bytes StoreUpkeep::wanted_max_memory() const { return private_store_share(probe_.memory().limit.value_or(Bytes{})); }

void StoreUpkeep::look(Instant now) {
  if (now < next_look_) return;
  next_look_ = now + 900ms;
  look_at_files();
  // A limit that cannot be read just now still holds.
  if (const Bytes wanted = wanted_max_memory(); wanted != max_memory_ && wanted > Bytes{}) {
    if (ask_own_server("CONFIG SET maxmemory " + std::to_string(wanted.count))) max_memory_ = wanted;
  }
}

void StoreUpkeep::look_at_files() {
  const Bytes files = size_of_data_files();
  const bool is_busy = files - std::exchange(last_files_, files) > busy_growth_a_look;
  const bool was_rewriting = std::exchange(is_rewriting_, false);
  const auto info = files > waste_when_quiet ? ask_own_server("INFO") : std::nullopt;
  if (!info) return;
  const ServerFacts server = parse_server_info(*info);
  // A command lifts the bound in order to load its library.
  if (!server.max_memory) max_memory_ = {};
  is_rewriting_ = server.is_rewriting;
  if (is_rewriting_) return;
  if (was_rewriting) rewritten_ = {size_of_data_files(), std::max(memory_at_rewrite_, server.used_memory)};
  if (was_rewriting || server.is_loading || !is_worth_rewriting({files, server.used_memory}, rewritten_, is_busy))
    return;
  memory_at_rewrite_ = server.used_memory;
  is_rewriting_ = ask_own_server("BGREWRITEAOF").has_value();
}

}  // namespace queue
