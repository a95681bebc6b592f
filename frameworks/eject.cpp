#include "frameworks/eject.hpp"

#include <algorithm>

#include "core/json_writer.hpp"
#include "frameworks/handler_intake.hpp"
#include "frameworks/source.hpp"
#include "jobs/job_view.hpp"

namespace queue {
namespace {

/// Returns the cursor of the next page, or nothing at the end.
std::string scan_page(Client& client, const std::string& handler, std::string_view state, const std::string& cursor,
                      std::vector<std::string>& ids, Ejected& ejected) {
  const Parts page = client.call(
      "eject_scan", {JsonObject().add("handler", handler).add("state", state).add("cursor", cursor).text()});
  for (std::size_t at = 0; at < page.at(1).size(); at += job_id_bytes) ids.push_back(page[1].substr(at, job_id_bytes));
  ejected.left += std::stoll(page.at(2));
  return page[0];
}

std::vector<std::string> newest_first(Client& client, const std::string& handler, Ejected& ejected) {
  std::vector<std::string> ids;
  // A delayed job may come due meanwhile, and is then met twice rather than never.
  for (const std::string_view state : {"delayed", "waiting"}) {
    std::string cursor;
    while (!(cursor = scan_page(client, handler, state, cursor, ids, ejected)).empty()) continue;
  }
  std::ranges::sort(ids, std::greater());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

}  // namespace

Ejected eject(Client& client, const RedisConfig& store, const HandlerConfig& handler,
              const std::function<void(std::int64_t, std::int64_t)>& progress) {
  client.catch_up();
  client.call("eject_check", {handler.name});

  bool is_done = false;
  const auto on_done = [&is_done](const std::optional<StoreError>& error) {
    if (error) throw StoreError(*error);
    is_done = true;
  };
  // A pool that was killed may have left jobs on their way in.
  HandlerIntake intake(client.loop(), handler, store);
  intake.stop_taking();
  intake.when_through(on_done);
  client.loop().run_until([&is_done] { return std::exchange(is_done, false); });

  Ejected ejected;
  std::vector<std::string> ids = newest_first(client, handler.name, ejected);
  PlainLink source(client.loop(), source_of(handler, store));
  Ejection ejection(handler, client.link(), source);
  const std::int64_t total = std::ssize(ids);
  ejection.run(std::move(ids), on_done);
  client.loop().run_until([&] {
    progress(ejection.delivered(), total);
    return is_done;
  });
  ejected.jobs = ejection.delivered();
  return ejected;
}

}  // namespace queue
