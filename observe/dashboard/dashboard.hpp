// The dashboard's side of the server: its files, and the JSON under /api/ that its pages ask for.
#pragma once

#include <atomic>

#include "observe/dashboard/history.hpp"
#include "observe/dashboard/readings.hpp"
#include "observe/fleet_cache.hpp"
#include "observe/http/http.hpp"

namespace queue {

class Dashboard {
 public:
  Dashboard(EventLoop& loop, const PoolView& pool, Reader& reader, FleetCache& fleet);

  void answer(const HttpRequest& request, bool may_act, Respond respond);
  void note(const Backlog& backlog) { backlog_ = backlog; }

 private:
  void sample();
  void read(std::string_view name, const HttpRequest& request, Respond respond);
  void act(std::string_view name, const HttpRequest& request, Respond respond);
  [[nodiscard]] Reader& reader_for(ApiTrack track);
  void hand_to(Reader& reader, std::function<Json(Client&)> work, Respond respond);
  [[nodiscard]] JsonObject pool_json(const HttpRequest& request, bool may_act) const;

  const PoolView& pool_;
  Reader& reader_;
  FleetCache& fleet_;
  History history_;
  std::optional<Backlog> backlog_;
  Timer sampler_;
  /// The requests that await a look-up. They stay here, since the reader's thread must not hold a connection.
  std::map<std::uint64_t, Respond> askers_;
  std::uint64_t last_asker_ = 0;
  std::atomic<std::int64_t> jobs_done_ = 0;  ///< by the bulk action that is under way
  Reader brief_;
  Reader bulk_;
  Reader whole_searches_;
};

}  // namespace queue
