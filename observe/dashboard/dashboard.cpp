#include "observe/dashboard/dashboard.hpp"

#include <algorithm>
#include <charconv>

#include "core/log.hpp"
#include "core/text.hpp"
#include "observe/dashboard/actions.hpp"
#include "observe/dashboard/readings.hpp"

namespace queue {

extern const std::string_view dashboard_page, dashboard_style, dashboard_script, dashboard_charts, dashboard_icon;

namespace {

constexpr std::string_view api_prefix = "/api/";
constexpr std::size_t max_logged_bytes = 2000;
constexpr std::size_t classes_shown = 30;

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

/// The pages colour a reason by its kind, so that they need no list of their own.
Json reasons_json() {
  ByName<WaitKind> kinds;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<WaitReason>>(
      [&](auto reason) { kinds[reason.name] = kind_of(reason.value); });
  return typed_json::write(kinds);
}

HttpResponse response_to(const std::function<Json(Client&)>& work, Client& client) {
  try {
    return json_response(work(client));
  } catch (const Error& error) {
    return error_response(error.status() == ExitStatus::store       ? HttpStatus::unavailable
                          : error.status() == ExitStatus::bad_input ? HttpStatus::bad_request
                                                                    : HttpStatus::not_found,
                          error.what());
  } catch (const std::exception& error) {
    return error_response(HttpStatus::unavailable, error.what());
  }
}

/// With `queue`, just that queue, which the whole view may leave out. It is null if the queue is unused.
HttpResponse fleet_response(const FleetCache::Seen& seen, const std::string& queue) {
  if (!seen.view) return error_response(HttpStatus::unavailable, seen.error);
  if (queue.empty()) return json_response(to_json(*seen.view));
  const auto& queues = seen.view->status.queues;
  const auto found = std::ranges::find(queues, queue, &QueueStatus::name);
  return json_response(found != queues.end() ? Json(json_with_nulls(*found)) : nullptr);
}

JsonArray names_in(const auto& tables) {
  JsonArray names;
  for (const auto& [name, table] : tables) names.add(name);
  return names;
}

/// The classes that have taken the most of the pool's time.
JsonObject classes_json(const PoolView& pool) {
  std::vector<std::pair<Spans, NamedClassTally>> classes;
  for (const auto& each : pool.class_counters.list(pool.places))
    classes.emplace_back(each.tally->running.total(), each);
  std::ranges::stable_sort(classes, std::greater(), [](const auto& each) { return each.first.sum; });
  JsonArray rows;
  for (std::size_t at = 0; at < std::min(classes.size(), classes_shown); ++at) {
    const auto& [spans, each] = classes[at];
    JsonObject row;
    row.add("handler", each.handler).add("class", each.job_class).add("duration_s", in_seconds(spans.mean()));
    for (const OutcomeKind kind : ClassTally::outcome_kinds) row.add(name_of(kind), each.tally->ended(kind).value());
    rows.add(row);
  }
  return JsonObject().add("rows", rows).add("count", classes.size());
}

/// A signal's data is a customer's, and stays out of the log.
std::string logged_text(const Parameters& asked) {
  ByName<std::string> values = asked.all();
  values.erase("data");
  return std::string(utf8_prefix(encode_json(values), max_logged_bytes));
}

}  // namespace

Dashboard::Dashboard(EventLoop& loop, const PoolView& pool, Reader& reader, FleetCache& fleet)
    : pool_(pool),
      reader_(reader),
      fleet_(fleet),
      sampler_(loop),
      brief_(loop, pool.config->redis),
      bulk_(loop, pool.config->redis),
      whole_searches_(loop, pool.config->redis) {
  sampler_.after(History::interval / 4, [this] { sample(); });
}

void Dashboard::sample() {
  sampler_.after(History::interval, [this] { sample(); });
  history_.sample(pool_, pool_.store_answers() ? backlog_ : std::nullopt);
}

JsonObject Dashboard::pool_json(const HttpRequest& request, bool may_act) const {
  const std::string since = request.parameter("since");
  std::int64_t since_ms = 0;
  std::from_chars(since.data(), since.data() + since.size(), since_ms);
  return report_json(pool_.report())
      .add("namespace", pool_.config->redis.name_space)
      .add("may_act", may_act)
      .add("store_answers", pool_.store_answers())
      .add("jobs_done", jobs_done_.load())
      .add("plans", names_in(pool_.config->plans))
      .add("reasons", reasons_json())
      .add("classes", classes_json(pool_))
      .add("samples", history_.since(since_ms));
}

Reader& Dashboard::reader_for(ApiTrack track) {
  return track == ApiTrack::look_up ? reader_ : track == ApiTrack::brief ? brief_ : bulk_;
}

void Dashboard::hand_to(Reader& reader, std::function<Json(Client&)> work, Respond respond) {
  if (reader.is_crowded()) return respond(error_response(HttpStatus::too_many_requests, "too many requests at once"));
  askers_[++last_asker_] = std::move(respond);
  reader.add([this, asker = last_asker_, work = std::move(work)](Client& client) -> Action {
    return [this, asker, response = response_to(work, client)] { askers_.extract(asker).mapped()(response); };
  });
}

void Dashboard::read(std::string_view name, const HttpRequest& request, Respond respond) {
  const ApiReading* reading = api_reading_named(name);
  if (reading == nullptr) return respond(error_response(HttpStatus::not_found, "there is nothing to read here"));
  hand_to(
      request.query.contains("whole") ? whole_searches_ : reader_for(reading->track),
      [reading, asked = Parameters(request.query)](Client& client) { return reading->read(client, asked); },
      std::move(respond));
}

void Dashboard::act(std::string_view name, const HttpRequest& request, Respond respond) {
  const ApiAction* action = api_action_named(name);
  if (action == nullptr) return respond(error_response(HttpStatus::method_not_allowed, "there is no such action"));
  Parameters asked{ByName<std::string>()};
  try {
    asked = Parameters(decode_json<ByName<std::string>>(request.body));
    asked.allow_only(action->keys);
  } catch (const std::exception& error) {
    return respond(error_response(HttpStatus::bad_request, error.what()));
  }
  const std::string what = logged_text(asked);
  log::info("action asked for", {{"action", action->name}, {"request", what}, {"client", request.client}});
  const auto work = [this, action, asked, config = pool_.config](Client& client) {
    return action->act({client, *config, asked, jobs_done_});
  };
  hand_to(reader_for(action->track), work, [this, action, what, respond = std::move(respond)](HttpResponse response) {
    const bool is_done = response.status == HttpStatus::ok;
    log::write(
        is_done ? log::Level::info : log::Level::warn, is_done ? "action done" : "action failed",
        {{"action", action->name}, {"request", what}, {"answer", utf8_prefix(*response.body, max_logged_bytes)}});
    if (response.status == HttpStatus::not_found) response.status = HttpStatus::conflict;
    if (action->track == ApiTrack::bulk) jobs_done_ = 0;
    fleet_.expire();
    respond(response);
  });
}

void Dashboard::answer(const HttpRequest& request, bool may_act, Respond respond) {
  if (const auto file = file_at(request.path)) return respond(*file);
  if (!request.path.starts_with(api_prefix))
    return respond({HttpStatus::not_found, "There is no such page. Try /, /metrics, /healthz or /readyz.\n"});
  const std::string name = request.path.substr(api_prefix.size());
  if (request.is_post) return act(name, request, std::move(respond));
  if (name == "pool") return respond(json_response(pool_json(request, may_act)));
  if (name != "fleet" && name != "queue") return read(name, request, std::move(respond));
  fleet_.get(pool_.config, [queue = request.parameter("name"), respond = std::move(respond)](
                               const FleetCache::Seen& seen) { respond(fleet_response(seen, queue)); });
}

}  // namespace queue
