// Finding the jobs that match a selector, and acting on them all. Each function makes many short calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/by_name.hpp"
#include "jobs/job_view.hpp"
#include "store/client.hpp"

namespace queue {

/// A job matches if all that is given holds. A job's time is when it ended or, until then, when it was pushed.
struct JobSelector {
  std::optional<std::string> state;  ///< one of job_states
  std::optional<std::string> queue;
  std::optional<std::string> handler;
  std::optional<std::string> group;  ///< the job's own, never its provider's
  std::optional<std::string> error;  ///< a part of its error
  std::optional<std::string> cause;  ///< the whole of a CauseCount's
  std::optional<std::string> run;
  std::optional<std::string> step;
  std::optional<std::int64_t> since_ms;  ///< its time is this Unix time or later
  std::optional<std::int64_t> until_ms;  ///< its time is earlier than this
  std::optional<std::string> job_class;

  static constexpr std::array json_rules{JsonRule{.member = "job_class", .key = "class"}};
  bool operator==(const JobSelector&) const = default;
};
BOOST_DESCRIBE_STRUCT(JobSelector, (),
                      (state, queue, handler, group, error, cause, run, step, since_ms, until_ms, job_class))

/// A time as parse_time reads it, or a duration, which means that long ago. Throws InputError.
[[nodiscard]] std::int64_t parse_past_time_ms(std::string_view text);

struct JobPaging {
  std::size_t max_jobs = 100;        ///< at least 1
  bool newest = false;               ///< latest time first, in place of first pushed first
  std::optional<std::string> after;  ///< a page's `next`, or the id of its last job; else InputError
  std::optional<Duration> patience;  ///< with each state, after which it goes on to the next
};

struct JobPage {
  std::vector<JobView> jobs;
  std::optional<std::string> next;  ///< only if another job follows
  bool is_partial = false;          ///< patience ran out: jobs that belong here may be missing, and there is no `next`
};

[[nodiscard]] JobPage list_jobs(Client& client, const JobSelector& selector, const JobPaging& paging = {});

/// The jobs whose errors have one cause: the line that names it, with # for the numbers and ids that vary.
struct CauseCount {
  std::string cause;  ///< empty for jobs without an error
  std::int64_t count = 0;
  std::string example;  ///< the id of the latest
  std::int64_t first_at_ms = 0;
  std::int64_t last_at_ms = 0;
  ByName<std::int64_t> handlers;
};
BOOST_DESCRIBE_STRUCT(CauseCount, (), (cause, count, example, first_at_ms, last_at_ms, handlers))

struct CauseCounts {
  std::vector<CauseCount> causes;  ///< the most frequent first
  bool is_partial = false;         ///< it stopped early
};

/// Reads every job that matches, or stops soon after `max_jobs` or `patience`. Without a group or a handler to
/// go by, it reads the dead jobs newest first.
[[nodiscard]] CauseCounts count_by_cause(Client& client, const JobSelector& selector, std::int64_t max_jobs = INT64_MAX,
                                         std::optional<Duration> patience = std::nullopt);

/// The jobs of one class.
struct ClassCount {
  std::optional<std::string> job_class;  ///< none for the jobs that are no framework's
  std::int64_t count = 0;
  ByName<std::int64_t> states;
  ByName<std::int64_t> handlers;

  static constexpr std::array json_rules{JsonRule{.member = "job_class", .key = "class"},
                                         JsonRule{.member = "states", .may_be_absent = true}};
};
BOOST_DESCRIBE_STRUCT(ClassCount, (), (job_class, count, states, handlers))

/// Reads every job that matches. The most frequent class comes first.
[[nodiscard]] std::vector<ClassCount> count_by_class(Client& client, const JobSelector& selector);

/// With no state in the selector: retry takes dead jobs; cancel, unfinished ones; purge, all, and it ends running ones.
enum class JobAction : std::uint8_t { retry, cancel, purge };

struct BulkOptions {
  bool dry_run = false;  ///< count as the action would, and change nothing
  /// Called after each call with the jobs done so far.
  std::function<void(std::int64_t)> progress;
};

struct BulkCount {
  std::int64_t done = 0;
  std::int64_t left = 0;  ///< jobs that match, and for which the action by itself would be refused
  /// A few of those refusals. Only a dry run has them, as the store remembers the reply to a call that writes.
  std::vector<std::string> objections;
};

/// Spares the jobs that are pushed after it begins. Throws InputError for a state that the action does not suit.
BulkCount act_on_jobs(Client& client, JobAction action, const JobSelector& selector, const BulkOptions& options = {});

/// A dry run for one job: throws StoreError if the action would be refused, else returns the job's state.
std::string rehearse_on_job(Client& client, JobAction action, const std::string& id);

}  // namespace queue
