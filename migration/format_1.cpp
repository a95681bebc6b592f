#include "migration/format_1.hpp"

#include <utility>

#include "core/log.hpp"
#include "migration/objection.hpp"
#include "migration/old_calls.hpp"
#include "store/library.hpp"

namespace queue {
namespace {

/// A pool that has lost its connection tries again at least every second.
constexpr Duration time_to_reconnect = 2s;
constexpr Duration progress_interval = 1s;

using OnObjection = std::function<void(std::optional<Objection>)>;
using OnConverted = std::function<void(std::optional<StoreRefusal>)>;

void look_for_objection(const Visit& visit, bool has_library, bool is_second_look, const OnObjection& on_done) {
  find_old_pools(visit, has_library, [=](const PoolSightings& found) {
    auto objection = objection_to_load(found, {visit.database, visit.key}, has_library);
    if (objection || !found.some_lapsed || is_second_look) return on_done(std::move(objection));
    visit.connection.after(time_to_reconnect, [=] { look_for_objection(visit, has_library, true, on_done); });
  });
}

/// Calls `migrate` of migration/lua/migrate.lua until it has nothing left.
void migrate_rest(const Visit& visit, Instant next_report, const OnConverted& on_done) {
  const std::string call = encode_command({"FCALL", store_library().prefix + "migrate", "1", visit.key});
  visit.connection.send(call, [=](const Resp& reply) {
    if (reply.error) return on_done(classify_error_reply(*reply.error));
    if (reply.parts.empty()) {
      log::info("the store is migrated", {{"format", store_format}});
      return on_done(std::nullopt);
    }
    const Instant now = Clock::now();
    if (now < next_report) return migrate_rest(visit, next_report, on_done);
    log::info("migrating the store", {{"stage", reply.parts.at(0)},
                                      {"done", std::stoll(reply.parts.at(1))},
                                      {"total", std::stoll(reply.parts.at(2))}});
    migrate_rest(visit, now + progress_interval, on_done);
  });
}

class FromFormat1 final : public Migration {
 public:
  void vet_load(const Visit& visit, bool has_library, OnObjection on_done) const override {
    look_for_objection(visit, has_library, false, on_done);
  }

  [[nodiscard]] Translator translator() const override { return as_old_call; }

  void convert(const Visit& visit, OnConverted on_done) const override { migrate_rest(visit, Clock::now(), on_done); }
};

}  // namespace

const Migration& migration_from_format_1() {
  static const FromFormat1 migration;
  return migration;
}

}  // namespace queue
