#include "schedules/policy.hpp"

#include <utility>

#include "budgets/policy.hpp"
#include "schedules/definition.hpp"
#include "workflow/policy.hpp"

namespace queue {
namespace {

constexpr std::size_t names_a_piece = 16;

/// As schedules/lua/configured.lua reads them.
void add_schedules(PolicyFields& fields, const Config& config) {
  std::vector<std::vector<std::string>> pieces;
  for (const auto& [name, schedule] : config.schedules) {
    const std::string payload = schedule.text.value_or(schedule.payload.value_or(""));
    ScheduleDefinition definition = definition_of(schedule);
    add_class_options(config, definition, payload);
    fields["Sd" + name] = encode_json(definition);
    fields["Sp" + name] = encode_json(payload);
    if (pieces.empty() || pieces.back().size() == names_a_piece) pieces.emplace_back();
    pieces.back().push_back(name);
  }
  for (std::size_t i = 0; i < pieces.size(); ++i) fields["Sn" + std::to_string(i)] = encode_json(pieces[i]);
}

}  // namespace

Policy policy_of(const Config& config) {
  PolicyAdditions additions = workflow_additions(config);
  add_schedules(additions.fields, config);
  return policy_with(config, std::move(additions));
}

}  // namespace queue
