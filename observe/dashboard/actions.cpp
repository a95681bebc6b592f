#include "observe/dashboard/actions.hpp"

#include <fmt/core.h>

#include "budgets/run_time_limits.hpp"
#include "core/json_text.hpp"
#include "core/text.hpp"
#include "jobs/operations.hpp"
#include "schedules/policy.hpp"
#include "schedules/schedules.hpp"
#include "workflow/runs.hpp"

namespace queue {
namespace {

Json bulk_json(const BulkCount& count) {
  return JsonObject()
      .add("done", count.done)
      .add("left", count.left)
      .add("objections", JsonArray::of(count.objections));
}

Json act_on_ids(const ActionContext& context) {
  const JobAction action = context.asked.job_action();
  const std::string ids = context.asked.text("ids").value_or("");
  BulkCount count;
  for (const std::string_view id : split(ids, ' ')) {
    try {
      if (action == JobAction::retry) retry_job(context.client, std::string(id));
      if (action == JobAction::cancel) cancel_job(context.client, std::string(id));
      if (action == JobAction::purge) purge_job(context.client, std::string(id));
      ++count.done;
    } catch (const StoreError& error) {
      if (error.fault() != StoreFault::state) throw;
      ++count.left;
      count.objections.emplace_back(error.what());
    }
  }
  return bulk_json(count);
}

Json act_on_selector(const ActionContext& context) {
  const BulkOptions options{.progress = [&](std::int64_t done) { context.jobs_done = done; }};
  if (!context.asked.has("until")) throw InputError("until is missing; /api/rehearsal has it, with the count");
  return bulk_json(act_on_jobs(context.client, context.asked.job_action(), context.asked.selector(), options));
}

PauseTarget account_in(const Parameters& asked) {
  if (asked.has("queue") == asked.has("group")) throw InputError("name either a queue or a group");
  return {asked.has("queue"), asked.required(asked.has("queue") ? "queue" : "group")};
}

Json pause_account(const ActionContext& context) {
  const auto text = context.asked.text("for");
  const auto span = text ? std::optional(parse_duration(*text)) : std::nullopt;
  if (span == Duration{}) throw InputError("a pause must be longer than 0s");
  return JsonObject().add("was_paused", set_pause(context.client, account_in(context.asked), span));
}

Json resume_account(const ActionContext& context) {
  return JsonObject().add("was_paused", set_pause(context.client, account_in(context.asked), Duration{}));
}

/// Without a value, the key is cleared.
Json set_limit(const ActionContext& context) {
  const auto [is_queue, name] = account_in(context.asked);
  const std::string key = context.asked.required("key");
  if (key == "clear") throw InputError("there is no key \"clear\"");
  const auto value = context.asked.text("value");
  return typed_json::write(
      edit_limits(context.client, {is_queue ? "queue" : "group", name, value ? key : "clear", value.value_or(key)}));
}

Json signal_a_run(const ActionContext& context) {
  const Parameters& asked = context.asked;
  std::string data;
  append_compact_json(data, asked.text("data").value_or("{}"));
  if (!data.starts_with('{')) throw InputError("a signal's data must be a JSON object");
  signal_run(context.client, asked.required("id"), asked.required("event"), data, asked.name("step"));
  return JsonObject();
}

Json retry_a_run(const ActionContext& context) {
  const Config& config = context.config;
  retry_run(context.client, context.asked.required("id"), context.asked.has("latest"),
            config.workflows.empty() ? std::nullopt : std::optional(policy_of(config)));
  return JsonObject();
}

Json cancel_a_run(const ActionContext& context) {
  cancel_run(context.client, context.asked.required("id"));
  return JsonObject();
}

Json fire_schedule(const ActionContext& context) {
  const std::string name = context.asked.required("name");
  const auto id = run_schedule(context.client, name, context.asked.has("overlap"));
  if (!id) throw StateError(fmt::format("there is no schedule {}", excerpt(name)));
  return JsonObject().add("id", *id);
}

constexpr std::array<ApiAction, 9> api_actions{{
    {"jobs/chosen", "action ids", act_on_ids},
    {"jobs/matching", "action state queue handler class group error cause run step since until", act_on_selector,
     ApiTrack::bulk},
    {"pause", "queue group for", pause_account},
    {"resume", "queue group", resume_account},
    {"limit", "queue group key value", set_limit},
    {"run/signal", "id event data step", signal_a_run},
    {"run/retry", "id latest", retry_a_run, ApiTrack::bulk},
    {"run/cancel", "id", cancel_a_run, ApiTrack::bulk},
    {"schedule/run", "name overlap", fire_schedule},
}};

}  // namespace

const ApiAction* api_action_named(std::string_view name) {
  const auto* found = std::ranges::find(api_actions, name, &ApiAction::name);
  return found != api_actions.end() ? found : nullptr;
}

}  // namespace queue
