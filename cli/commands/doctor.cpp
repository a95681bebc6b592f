#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "budgets/run_time_limits.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "cli/settings.hpp"
#include "config/passwords.hpp"
#include "core/text.hpp"
#include "observe/doctor/diagnosis.hpp"
#include "observe/doctor/framework_checks.hpp"
#include "observe/doctor/plan_checks.hpp"
#include "observe/doctor/setup_checks.hpp"

namespace queue {
namespace {

/// The quickest round trip counts, so that one hiccup is not taken for a slow store.
constexpr int round_trips_timed = 5;

struct SeverityLook {
  std::string_view name;
  Tone tone;
};

const SeverityLook& look_of(Severity severity) {
  static constexpr std::array<SeverityLook, 4> looks{
      {{"ok", Tone::good}, {"note", Tone::heading}, {"warning", Tone::warning}, {"problem", Tone::bad}}};
  return looks.at(static_cast<std::size_t>(severity));
}

/// Gives nothing where the server keeps INFO from this user.
std::optional<ServerFacts> ask_server(Client& client) {
  std::vector<ServerFacts> answers;
  for (int i = 0; i < round_trips_timed; ++i) {
    std::optional<FactsReply> reply;
    client.link().inspect([&](FactsReply answer) { reply = std::move(answer); });
    client.loop().run_until([&] { return reply.has_value(); });
    if (reply->error && reply->error->fault() == StoreFault::unreachable) throw StoreError(*reply->error);
    if (reply->error) return std::nullopt;
    answers.push_back(reply->facts);
  }
  return std::ranges::min(answers, {}, &ServerFacts::round_trip);
}

std::int64_t count_of(const Findings& findings, Severity severity) {
  return std::ranges::count(findings, severity, &Finding::severity);
}

bool is_healthy(const Findings& findings) {
  return count_of(findings, Severity::warning) + count_of(findings, Severity::problem) == 0;
}

std::string findings_text(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    const SeverityLook& look = look_of(finding.severity);
    text += fmt::format("{} {}\n", painted(look.tone, fmt::format("{:8}", look.name)), printable(finding.message));
    if (!finding.advice.empty())
      text += fmt::format("{:8} {}\n", "", painted(Tone::heading, printable(finding.advice)));
  }
  if (is_healthy(findings)) return text + "\nAll is well.\n";
  return text + fmt::format("\n{} and {}.\n", counted(count_of(findings, Severity::problem), "problem"),
                            counted(count_of(findings, Severity::warning), "warning"));
}

std::string findings_json(const Findings& findings) {
  JsonArray list;
  for (const Finding& finding : findings) {
    JsonObject json;
    json.add("severity", look_of(finding.severity).name).add("topic", finding.topic).add("message", finding.message);
    list.add(json.add("advice", finding.advice.empty() ? nullptr : Json(finding.advice)));
  }
  return JsonObject().add("healthy", is_healthy(findings)).add("findings", list).line();
}

ExitStatus run_doctor(const Arguments& arguments) {
  const Config config = selected_config_with_store(arguments);
  Findings findings;
  const auto add = [&](const Findings& more) { findings.insert(findings.end(), more.begin(), more.end()); };
  for (const auto& warning : config.warnings) findings.push_back({Severity::warning, "config", warning});
  add(check_programs(config));
  std::optional<ExitStatus> store_fault;
  try {
    CommandSession session(config);
    const FleetView fleet = view_fleet(session.client, config);
    add(check_server(ask_server(session.client), config.redis));
    add(check_sources(session.client.loop(), config));
    add(check_lacking_arguments(lacking_arguments(session.client), config));
    add(check_fleet(fleet));
    add(check_firings(fleet.schedules));
    add(check_plans(withdrawn_plans(session.client)));
    add(diagnose(fleet));
  } catch (const StoreError& error) {
    findings.push_back({Severity::problem, "store", error.what()});
    store_fault = error.status();
  }
  for (Finding& finding : findings) finding.message = hide_passwords(finding.message);
  print(arguments.json() ? findings_json(findings) : findings_text(findings));
  return store_fault.value_or(count_of(findings, Severity::problem) > 0 ? ExitStatus::failed : ExitStatus::done);
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Check the set-up, and name what holds work back with the setting to change",
          .examples = {"queue doctor", "queue doctor --json | jq '.findings[] | select(.severity != \"ok\")'"},
          .run = run_doctor};
}

}  // namespace queue
