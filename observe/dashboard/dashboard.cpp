#include "observe/dashboard/dashboard.hpp"

#include <charconv>

#include "core/text.hpp"
#include "jobs/operations.hpp"
#include "jobs/selection.hpp"
#include "workflow/runs.hpp"

namespace queue {

extern const std::string_view dashboard_page, dashboard_style, dashboard_script, dashboard_charts, dashboard_icon;

namespace {

constexpr std::size_t max_bytes_on_a_page = 64 << 10;
constexpr std::size_t runs_a_page = 50;

std::optional<HttpResponse> file_at(std::string_view path) {
  const auto file = [](std::string_view text, std::string_view type) {
    return HttpResponse(HttpStatus::ok, std::string(text), type);
  };
  if (path == "/") return file(dashboard_page, "text/html; charset=utf-8");
  if (path == "/style.css") return file(dashboard_style, "text/css; charset=utf-8");
  if (path == "/dashboard.js") return file(dashboard_script, "text/javascript; charset=utf-8");
  if (path == "/uplot.js") return file(dashboard_charts, "text/javascript; charset=utf-8");
  if (path == "/icon.svg") return file(dashboard_icon, "image/svg+xml");
  return std::nullopt;
}

HttpResponse json_response(const Json& json, HttpStatus status = HttpStatus::ok) {
  return {status, json.text(), "application/json"};
}

HttpResponse error_response(HttpStatus status, std::string_view message) {
  return json_response(JsonObject().add("error", message), status);
}

/// The start of what a user or a handler wrote.
Json shown_bytes(std::string_view bytes, std::size_t whole_size) {
  const std::string_view text = utf8_prefix(bytes, max_bytes_on_a_page);
  return JsonObject().add("text", text).add("bytes", whole_size).add("is_cut", text.size() < whole_size);
}

Json read_job(Client& client, const std::string& id) {
  const JobDetails job = inspect_job(client, id);
  return to_json(job.view)
      .add("payload", shown_bytes(job.payload, job.payload.size()))
      .add("result", job.result ? shown_bytes(*job.result, job.result->size()) : nullptr)
      .add("why", to_json(explain_job(client, id)));
}

Json read_dead_jobs(Client& client, const std::string& before) {
  JsonArray jobs;
  const JobPaging paging{
      .max_jobs = 50, .newest = true, .after = before.empty() ? std::nullopt : std::optional(before)};
  for (const JobView& job : list_jobs(client, {.state = "dead"}, paging).jobs) jobs.add(to_json(job));
  return jobs;
}

Json read_run(Client& client, const std::string& id) {
  RunDetails run = inspect_run(client, id, runs_a_page);
  explain_run(client, run);
  return JsonObject()
      .add("run", to_json(run))
      .add("state", shown_bytes(run.state, static_cast<std::size_t>(run.state_bytes())));
}

Json read_runs(Client& client, const std::string& after) {
  JsonArray runs;
  for (const RunView& run :
       list_runs(client, {.after = after.empty() ? std::nullopt : std::optional(after)}, runs_a_page))
    runs.add(to_json(run));
  return runs;
}

/// The pages colour a reason by its kind, so that they need no list of their own.
Json reasons_json() {
  ByName<WaitKind> kinds;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<WaitReason>>(
      [&](auto reason) { kinds[reason.name] = kind_of(reason.value); });
  return typed_json::write(kinds);
}

HttpResponse response_to(const std::function<Json(Client&)>& read, Client& client) {
  try {
    return json_response(read(client));
  } catch (const Error& error) {
    return error_response(error.status() == ExitStatus::store ? HttpStatus::unavailable : HttpStatus::not_found,
                          error.what());
  } catch (const std::exception& error) {
    return error_response(HttpStatus::unavailable, error.what());
  }
}

}  // namespace

Dashboard::Dashboard(EventLoop& loop, const PoolView& pool, Reader& reader, FleetCache& fleet)
    : pool_(pool), reader_(reader), fleet_(fleet), sampler_(loop) {
  sampler_.after(History::interval / 4, [this] { sample(); });
}

void Dashboard::sample() {
  sampler_.after(History::interval, [this] { sample(); });
  history_.sample(pool_, pool_.store_answers() ? backlog_ : std::nullopt);
}

JsonObject Dashboard::pool_json(const HttpRequest& request) const {
  const std::string since = request.parameter("since");
  std::int64_t since_ms = 0;
  std::from_chars(since.data(), since.data() + since.size(), since_ms);
  return report_json(pool_.report())
      .add("namespace", pool_.config->redis.name_space)
      .add("reasons", reasons_json())
      .add("samples", history_.since(since_ms));
}

void Dashboard::look_up(std::function<Json(Client&)> read, Respond respond) {
  if (reader_.is_crowded()) return respond(error_response(HttpStatus::too_many_requests, "too many look-ups at once"));
  askers_[++last_asker_] = std::move(respond);
  reader_.add([this, asker = last_asker_, read = std::move(read)](Client& client) -> Action {
    return [this, asker, response = response_to(read, client)] { askers_.extract(asker).mapped()(response); };
  });
}

void Dashboard::answer(const HttpRequest& request, Respond respond) {
  if (const auto file = file_at(request.path)) return respond(*file);
  if (request.path == "/api/pool") return respond(json_response(pool_json(request)));
  if (request.path == "/api/fleet") {
    return fleet_.get(pool_.config, [respond = std::move(respond)](const FleetCache::Seen& seen) {
      respond(seen.view ? json_response(to_json(*seen.view)) : error_response(HttpStatus::unavailable, seen.error));
    });
  }
  const auto look_up_by = [&](Json (*read)(Client&, const std::string&), std::string_view parameter) {
    look_up([read, key = request.parameter(parameter)](Client& client) { return read(client, key); },
            std::move(respond));
  };
  if (request.path == "/api/job") return look_up_by(read_job, "id");
  if (request.path == "/api/dead") return look_up_by(read_dead_jobs, "before");
  if (request.path == "/api/run") return look_up_by(read_run, "id");
  if (request.path == "/api/runs") return look_up_by(read_runs, "after");
  respond({HttpStatus::not_found, "There is no such page. Try /, /metrics, /healthz or /readyz.\n"});
}

}  // namespace queue
