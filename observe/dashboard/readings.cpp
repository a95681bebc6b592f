#include "observe/dashboard/readings.hpp"

#include "core/text.hpp"
#include "core/wall_time.hpp"
#include "jobs/preview.hpp"
#include "jobs/status.hpp"
#include "schedules/schedules.hpp"
#include "workflow/bulk.hpp"

namespace queue {
namespace {

constexpr std::size_t max_bytes_on_a_page = 64 << 10;
/// Redis reads a value whole, however little of it is wanted. So a larger one is read only when someone asks for it.
constexpr std::size_t max_bytes_read_unasked = 256 << 10;
constexpr std::size_t rows_a_page = 50;
constexpr std::int64_t jobs_counted_unasked = 10'000;
constexpr std::size_t causes_shown = 200;
constexpr Duration patience_with_a_list = 700ms;
constexpr Duration patience_with_a_count = 1500ms;

std::optional<Duration> unless_whole(const Parameters& asked, Duration patience) {
  return asked.has("whole") ? std::nullopt : std::optional(patience);
}

/// The start of what a user or a handler wrote.
Json shown_bytes(const BytesPreview& preview) {
  JsonObject json;
  json.add("bytes", preview.size);
  if (!preview.start) return json.add("text", nullptr).add("is_cut", true);
  const std::string_view text = utf8_prefix(*preview.start, max_bytes_on_a_page);
  return json.add("text", text).add("is_cut", text.size() < preview.size.value_or(0));
}

/// `rows` has one more than a page if another page follows.
template <class Row>
JsonObject page_of(const std::vector<Row>& rows, const auto& key_of) {
  JsonArray list;
  for (std::size_t at = 0; at < std::min(rows.size(), rows_a_page); ++at) list.add(to_json(rows[at]));
  const bool has_next = rows.size() > rows_a_page;
  return JsonObject()
      .add("rows", list)
      .add("next", has_next ? Json(std::invoke(key_of, rows[rows_a_page - 1])) : nullptr);
}

Json read_job(Client& client, const Parameters& asked) {
  const std::string id = asked.required("id");
  // A few bytes more, to see where the last character ends.
  const JobPreview job =
      preview_job(client, id, max_bytes_on_a_page + 4, asked.has("large") ? INT32_MAX : max_bytes_read_unasked);
  return to_json_with_history(job.view)
      .add("payload", shown_bytes(job.payload))
      .add("result", job.view.state == "succeeded" ? shown_bytes(job.result) : nullptr)
      .add("why", to_json(explain_job(client, id)));
}

Json read_jobs(Client& client, const Parameters& asked) {
  const JobPage page = list_jobs(
      client, asked.selector(),
      {rows_a_page, asked.text("order") != "oldest", asked.text("after"), unless_whole(asked, patience_with_a_list)});
  JsonArray rows;
  for (const JobView& job : page.jobs) rows.add(to_json(job));
  return JsonObject().add("rows", rows).add("next", page.next).add("is_partial", page.is_partial);
}

Json read_causes(Client& client, const Parameters& asked) {
  CauseCounts counts = count_by_cause(client, asked.selector(), asked.has("whole") ? INT64_MAX : jobs_counted_unasked,
                                      unless_whole(asked, patience_with_a_count));
  std::int64_t jobs = 0;
  for (const CauseCount& each : counts.causes) jobs += each.count;
  JsonObject json;
  json.add("jobs", jobs).add("cause_count", counts.causes.size()).add("is_partial", counts.is_partial);
  counts.causes.resize(std::min(counts.causes.size(), causes_shown));
  return json.add("causes", typed_json::write(counts.causes));
}

/// A dry run. It answers with fixed times, by which the action takes no job that came after the count.
Json read_rehearsal(Client& client, const Parameters& asked) {
  JobSelector selector = asked.selector();
  selector.until_ms = std::min(selector.until_ms.value_or(INT64_MAX), wall_now().time_since_epoch().count());
  const auto written = [](std::optional<std::int64_t> at) {
    return at ? Json(format_time(WallTime(*at * 1ms))) : nullptr;
  };
  const BulkCount count = act_on_jobs(client, asked.job_action(), selector, {.dry_run = true});
  return JsonObject()
      .add("done", count.done)
      .add("left", count.left)
      .add("objections", JsonArray::of(count.objections))
      .add("since", written(selector.since_ms))
      .add("until", written(selector.until_ms));
}

Json read_group(Client& client, const Parameters& asked) {
  return json_with_nulls(group_statuses(client, {asked.required("name")}).at(0));
}

Json read_run(Client& client, const Parameters& asked) {
  const std::string id = asked.required("id");
  RunDetails run = inspect_run(client, id);
  explain_run(client, run);
  const auto objection = [&](RunAction action) {
    RunSelection selection;
    selection.action = action;
    selection.id = id;
    return select_runs(client, selection).at(0).objection;
  };
  const auto children = list_children(client, id, asked.text("after").value_or(""), rows_a_page + 1);
  return JsonObject()
      .add("run", to_json(run))
      .add("steps", typed_json::write(steps_of_run(client, id)))
      .add("children", page_of(children, &RunView::id))
      .add("may_retry", !objection(RunAction::retry))
      .add("may_cancel", !objection(RunAction::cancel))
      .add("state", shown_bytes({static_cast<std::size_t>(run.state_bytes()), run.state}));
}

Json read_runs(Client& client, const Parameters& asked) {
  const RunFilter filter{asked.name("status"), asked.name("workflow"), asked.name("group"), asked.name("after")};
  return page_of(list_runs(client, filter, rows_a_page + 1), &RunView::id);
}

Json read_schedules(Client& client, const Parameters& asked) {
  return page_of(list_schedules(client, asked.text("after").value_or(""), rows_a_page + 1), &ScheduleView::name)
      .add("status", to_json(schedules_status(client)));
}

constexpr std::array<ApiReading, 8> api_readings{{{"job", read_job},
                                                  {"jobs", read_jobs, ApiTrack::brief},
                                                  {"causes", read_causes, ApiTrack::brief},
                                                  {"rehearsal", read_rehearsal, ApiTrack::bulk},
                                                  {"group", read_group},
                                                  {"run", read_run},
                                                  {"runs", read_runs, ApiTrack::brief},
                                                  {"schedules", read_schedules}}};

}  // namespace

const ApiReading* api_reading_named(std::string_view name) {
  const auto* found = std::ranges::find(api_readings, name, &ApiReading::name);
  return found != api_readings.end() ? found : nullptr;
}

}  // namespace queue
