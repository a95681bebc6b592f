#include "jobs/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/wall_time.hpp"
#include "jobs/operations.hpp"

namespace queue {
namespace {

/// After so many pages of everyone's jobs, the index of a group, a handler or a state is the better bet.
constexpr int pages_tried_by_end = 4;
/// A job that moves between two states while they are gone through is met by the next pass.
constexpr int max_passes = 4;
constexpr std::size_t objections_kept = 3;
constexpr std::size_t max_time_digits = 13;

/// FILTER in jobs/lua/filter.lua.
struct PageRequest : JobSelector {
  std::optional<std::string> after;
  std::optional<std::string> before;
  std::optional<bool> newest;
  std::optional<bool> by_end;
  std::string cursor;
};
BOOST_DESCRIBE_STRUCT(PageRequest, (JobSelector), (after, before, newest, by_end, cursor))

/// The last part of the reply of `rehearse_all`.
struct Rehearsal {
  std::vector<std::string> objections;
  std::vector<std::string> keys;
};
BOOST_DESCRIBE_STRUCT(Rehearsal, (), (objections, keys))

bool is_ended_state(std::string_view state) {
  return state == "succeeded" || state == "failed" || state == "dead" || state == "cancelled";
}

bool has_run_out(std::optional<Duration> patience, Instant began) {
  return patience && elapsed(began, Clock::now()) >= *patience;
}

std::vector<std::string> states_of(const JobSelector& selector) {
  if (selector.state) return {*selector.state};
  return {job_states.begin(), job_states.end()};
}

/// Where a job stands in a list. Oldest first, all have the same time.
using ListPlace = std::pair<std::int64_t, std::string>;

ListPlace place_in_list(const JobView& job, bool newest) {
  return {newest ? job.ended_at_ms.value_or(job.pushed_at_ms) : 0, job.id};
}

/// `after` is an id, or newest first also TIME-ID, which outlasts its job.
ListPlace place_named(Client& client, const std::string& after, bool newest) {
  const std::size_t dash = newest ? after.find('-') : std::string::npos;
  const bool has_time = dash > 0 && dash <= max_time_digits && after.find_first_not_of("0123456789") == dash;
  ListPlace place{has_time ? std::stoll(after) : 0, after.substr(has_time ? dash + 1 : 0)};
  if (place.second.size() != job_id_bytes || place.second.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw InputError(fmt::format("--after must be a job's id, not {}", excerpt(after)));
  return newest && !has_time ? place_in_list(inspect_job(client, after).view, true) : place;
}

/// Gathers the first jobs of a list, and narrows the request to what could still be among them.
class Lister {
 public:
  Lister(Client& client, const JobSelector& selector, const JobPaging& paging)
      : client_(client), paging_(paging), request_{selector} {
    if (paging.after) start_ = place_named(client, *paging.after, paging.newest);
    if (paging.newest) request_.newest = true;
    if (start_ && !paging.newest) request_.after = start_->second;
    if (start_ && paging.newest) request_.until_ms = std::min(selector.until_ms.value_or(INT64_MAX), start_->first + 1);
  }

  void read(const std::string& state) {
    request_.state = state;
    began_ = Clock::now();
    if (paging_.newest && is_ended_state(state)) {
      // Failed and cancelled jobs are listed by time among the succeeded ones, which are far more.
      const bool has_index = request_.group || request_.handler || state == "failed" || state == "cancelled";
      request_.by_end = true;
      const bool is_done = read_pages(has_index ? pages_tried_by_end : INT32_MAX);
      request_.by_end.reset();
      if (is_done) return;
    }
    read_pages(INT32_MAX);
  }

  JobPage page() {
    JobPage page{.is_partial = is_partial_};
    for (auto& [place, job] : jobs_) page.jobs.push_back(std::move(job));
    if (paging_.newest) std::ranges::reverse(page.jobs);
    if (page.jobs.size() <= paging_.max_jobs) return page;
    page.jobs.pop_back();
    if (is_partial_) return page;
    const auto [time, id] = place_in_list(page.jobs.back(), paging_.newest);
    page.next = paging_.newest ? fmt::format("{}-{}", time, id) : id;
    return page;
  }

 private:
  /// Returns whether it is done with the state.
  bool read_pages(int max_pages) {
    request_.cursor.clear();
    for (int pages = 0; pages < max_pages; ++pages) {
      const Parts reply = client_.call("list", {encode_json(request_)});
      for (std::size_t at = 1; at < reply.size(); ++at) add(parse_job_view(reply[at]));
      request_.cursor = reply.at(0);
      if (request_.cursor.empty()) return true;
      if (has_run_out(paging_.patience, began_)) {
        is_partial_ = true;
        return true;
      }
    }
    return false;
  }

  /// One more job is kept than was asked for, to tell whether there is a next page.
  void add(JobView job) {
    ListPlace place = place_in_list(job, paging_.newest);
    if (paging_.newest && start_ && place >= *start_) return;
    // A job that ends while the states are gone through comes twice.
    if (const auto [known, is_new] = places_.try_emplace(job.id, place); !is_new)
      jobs_.erase(std::exchange(known->second, place));
    jobs_.emplace(std::move(place), std::move(job));
    if (jobs_.size() > paging_.max_jobs + 1) {
      const auto last = paging_.newest ? jobs_.begin() : std::prev(jobs_.end());
      places_.erase(last->first.second);
      jobs_.erase(last);
    }
    if (jobs_.size() <= paging_.max_jobs) return;
    if (paging_.newest) {
      request_.since_ms = jobs_.begin()->first.first;
    } else {
      request_.before = jobs_.rbegin()->first.second;
    }
  }

  Client& client_;
  JobPaging paging_;
  PageRequest request_;
  std::optional<ListPlace> start_;
  std::map<ListPlace, JobView> jobs_;
  ByName<ListPlace> places_;  ///< of `jobs_`, by id
  Instant began_;             ///< with this state
  bool is_partial_ = false;
};

void add_count(CauseCount& sum, const CauseCount& more) {
  if (sum.count == 0 || more.first_at_ms < sum.first_at_ms) sum.first_at_ms = more.first_at_ms;
  if (more.last_at_ms >= sum.last_at_ms) {
    sum.last_at_ms = more.last_at_ms;
    sum.example = more.example;
  }
  sum.cause = more.cause;
  sum.count += more.count;
  for (const auto& [handler, count] : more.handlers) sum.handlers[handler] += count;
}

struct ActionNames {
  std::string name;
  std::string_view function;
  std::vector<std::string> states;  ///< that it takes by default
};

ActionNames names_of(JobAction action) {
  if (action == JobAction::retry) return {"retry", "retry_all", {"dead"}};
  if (action == JobAction::cancel) return {"cancel", "cancel_all", {"waiting", "delayed", "running"}};
  return {"purge", "purge", states_of({})};
}

class BulkAction {
 public:
  BulkAction(Client& client, ActionNames names, const JobSelector& selector, const BulkOptions& options)
      : client_(client), names_(std::move(names)), options_(options), request_{selector} {}

  /// Returns how many jobs it acted on.
  std::int64_t go_through(const std::string& state) {
    const std::int64_t before = count_.done;
    request_.state = state;
    do {
      const Parts reply = options_.dry_run ? client_.call("rehearse_all", {names_.name, encode_json(request_)})
                                           : client_.call_once(names_.function, {encode_json(request_)});
      request_.cursor = reply.at(0);
      request_.before = reply.at(1);
      count_.done += std::stoll(reply.at(2));
      count_.left += std::stoll(reply.at(3));
      if (options_.dry_run) take_rehearsal(decode_json<Rehearsal>(to_utf8(reply.at(4))));
      if (options_.progress) options_.progress(count_.done);
    } while (!request_.cursor.empty());
    return count_.done - before;
  }

  [[nodiscard]] const BulkCount& count() const { return count_; }

 private:
  void take_rehearsal(Rehearsal rehearsal) {
    for (const std::string& key : rehearsal.keys) {
      if (keys_taken_.insert(key).second) continue;
      --count_.done;
      ++count_.left;
      rehearsal.objections.push_back(fmt::format("another of these jobs has the same unique key, \"{}\"", key));
    }
    for (std::string& objection : rehearsal.objections) {
      if (count_.objections.size() < objections_kept) count_.objections.push_back(std::move(objection));
    }
  }

  Client& client_;
  ActionNames names_;
  const BulkOptions& options_;
  PageRequest request_;
  BulkCount count_;
  std::set<std::string> keys_taken_;
};

}  // namespace

std::int64_t parse_past_time_ms(std::string_view text) {
  if (is_meant_as_time(text)) return parse_time(text).time_since_epoch().count();
  return wall_now().time_since_epoch().count() - whole_ms(parse_duration(text));
}

JobPage list_jobs(Client& client, const JobSelector& selector, const JobPaging& paging) {
  Lister lister(client, selector, paging);
  for (const std::string& state : states_of(selector)) lister.read(state);
  return lister.page();
}

CauseCounts count_by_cause(Client& client, const JobSelector& selector, std::int64_t max_jobs,
                           std::optional<Duration> patience) {
  const Instant began = Clock::now();
  CauseCounts counts;
  ByName<CauseCount> causes;
  std::int64_t jobs = 0;
  for (const std::string& state : states_of(selector)) {
    PageRequest request{selector};
    request.state = state;
    if (state == "dead" && !selector.group && !selector.handler) request.by_end = true;
    do {
      counts.is_partial = jobs >= max_jobs || has_run_out(patience, began);
      if (counts.is_partial) break;
      const Parts reply = client.call("causes", {encode_json(request)});
      request.cursor = reply.at(0);
      for (std::size_t at = 1; at < reply.size(); ++at) {
        const auto more = decode_json<CauseCount>(to_utf8(reply[at]));
        add_count(causes[more.cause], more);
        jobs += more.count;
      }
    } while (!request.cursor.empty());
  }
  for (auto& [cause, count] : causes) counts.causes.push_back(std::move(count));
  std::ranges::stable_sort(counts.causes, std::greater(), &CauseCount::count);
  return counts;
}

std::vector<ClassCount> count_by_class(Client& client, const JobSelector& selector) {
  std::map<std::optional<std::string>, ClassCount> classes;
  for (const std::string& state : states_of(selector)) {
    PageRequest request{selector};
    request.state = state;
    do {
      const Parts reply = client.call("classes", {encode_json(request)});
      request.cursor = reply.at(0);
      for (std::size_t at = 1; at < reply.size(); ++at) {
        const auto more = decode_json<ClassCount>(to_utf8(reply[at]));
        ClassCount& sum = classes[more.job_class];
        sum.job_class = more.job_class;
        sum.count += more.count;
        sum.states[state] += more.count;
        for (const auto& [handler, count] : more.handlers) sum.handlers[handler] += count;
      }
    } while (!request.cursor.empty());
  }
  std::vector<ClassCount> counts;
  for (auto& [job_class, count] : classes) counts.push_back(std::move(count));
  std::ranges::stable_sort(counts, std::greater(), &ClassCount::count);
  return counts;
}

BulkCount act_on_jobs(Client& client, JobAction action, const JobSelector& selector, const BulkOptions& options) {
  const ActionNames names = names_of(action);
  const auto states = selector.state ? states_of(selector) : names.states;
  const bool cancels_dead_jobs = action == JobAction::cancel && selector.state == "dead";
  if (std::ranges::count(names.states, states.front()) == 0 && !cancels_dead_jobs)
    throw InputError(fmt::format("{} is not for {} jobs", names.name, states.front()));
  BulkAction bulk(client, names, selector, options);
  const int passes = states.size() > 1 && !options.dry_run ? max_passes : 1;
  for (int pass = 0; pass < passes; ++pass) {
    std::int64_t done = 0;
    for (const std::string& state : states) done += is_ended_state(state) ? 0 : bulk.go_through(state);
    if (done == 0) break;
  }
  for (const std::string& state : states) {
    if (is_ended_state(state)) bulk.go_through(state);
  }
  return bulk.count();
}

std::string rehearse_on_job(Client& client, JobAction action, const std::string& id) {
  return client.call("rehearse", {names_of(action).name, id}).at(0);
}

}  // namespace queue
