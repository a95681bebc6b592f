#include "cli/commands/push_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <set>
#include <utility>

#include "cli/input/job_options.hpp"
#include "cli/input/line_reader.hpp"
#include "cli/output/output.hpp"
#include "cli/output/progress.hpp"
#include "cli/session.hpp"
#include "cli/settings.hpp"
#include "core/json_writer.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"
#include "frameworks/routing.hpp"
#include "jobs/push_batch.hpp"

namespace queue {
namespace {

constexpr std::size_t max_handler_hints = 5;

std::optional<NewJob> next_job(LineReader& lines, const PushOptions& defaults) {
  const auto line = lines.next();
  if (!line) return std::nullopt;
  try {
    return job_from_line(*line, defaults);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", lines.place(lines.line_number()), error.what()));
  }
}

/// Returns how many jobs there are.
std::int64_t check_lines(LineReader& lines, const PushOptions& defaults, const Config& config) {
  std::int64_t count = 0;
  std::set<std::string> unknown;
  try {
    Progress progress("checked");
    while (const auto job = next_job(lines, defaults)) {
      if (unknown.size() < max_handler_hints && !config.handlers.contains(job->handler)) unknown.insert(job->handler);
      progress.show(++count);
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}\nNothing was pushed.", error.what()));
  }
  for (const auto& handler : unknown) hint_if_unknown(config, handler);
  return count;
}

struct LineBatch {
  PushBatch jobs;
  std::vector<std::int64_t> line_numbers;
};

LineBatch read_batch(LineReader& lines, const PushOptions& defaults, const Config& config, std::int64_t max_jobs) {
  LineBatch batch;
  while (!batch.jobs.full() && std::ssize(batch.line_numbers) < max_jobs) {
    auto job = next_job(lines, defaults);
    if (!job) throw InputError("the file got shorter while it was being read");
    add_class_options(config, *job);
    batch.jobs.add(std::move(*job));
    batch.line_numbers.push_back(lines.line_number());
  }
  return batch;
}

/// Sends jobs in batches and prints their ids. If stdout fails it goes on, so that the file is not left half pushed.
class LinePusher {
 public:
  LinePusher(Client& client, std::int64_t total, bool json) : client_(client), total_(total), json_(json) {}

  void push_all(LineReader& lines, const PushOptions& defaults, const Config& config) {
    try {
      for (auto batch = read_batch(lines, defaults, config, total_); pushed_ < total_;) {
        // The next batch is read while Redis works on this one.
        auto next = std::async(read_batch, std::ref(lines), defaults, std::cref(config),
                               total_ - pushed_ - std::ssize(batch.line_numbers));
        push_batch(batch);
        batch = next.get();
      }
    } catch (const Error& error) {
      throw Error(error.status(), fmt::format("{}\nStopped at {}; {} of {} were pushed before it.", error.what(),
                                              lines.place(next_line_), pushed_, counted(total_, "job")));
    }
    if (duplicates_ > 0 && !json_) {
      progress_.erase();
      tell(fmt::format("no job was added for {} of {}, whose unique or debounce key already had one",
                       counted(duplicates_, "duplicate"), counted(total_, "line")),
           "note: ");
    }
    if (!output_fault_.empty()) {
      throw StateError(
          fmt::format("{}; every line was pushed all the same ({})", output_fault_, counted(total_, "job")));
    }
  }

 private:
  void push_batch(LineBatch& batch) {
    for (std::size_t done = 0; !batch.jobs.empty();) {
      const auto pushed = batch.jobs.push(client_);
      done += pushed.ids.size();
      pushed_ += std::ssize(pushed.ids);
      duplicates_ += std::count(pushed.duplicates.begin(), pushed.duplicates.end(), true);
      print_ids(pushed);
      next_line_ = done < batch.line_numbers.size() ? batch.line_numbers[done] : batch.line_numbers.back() + 1;
      if (!pushed.refusal.empty()) throw StoreError(StoreFault::full, pushed.refusal);
      progress_.show(pushed_, total_);
    }
  }

  void print_ids(const Pushed& pushed) {
    if (!output_fault_.empty()) return;
    std::string text;
    for (std::size_t i = 0; i < pushed.ids.size(); ++i) text += id_line(pushed.ids[i], pushed.duplicates[i], json_);
    if (stdout_is_terminal()) progress_.erase();
    try {
      print(text);
    } catch (const OutputError& error) {
      output_fault_ = error.what();
    }
  }

  Client& client_;
  std::int64_t total_;
  bool json_;
  std::int64_t next_line_ = 1;  ///< every earlier line has been pushed
  std::int64_t pushed_ = 0;
  std::int64_t duplicates_ = 0;
  std::string output_fault_;
  Progress progress_{"pushed"};
};

}  // namespace

ExitStatus push_lines(const Arguments& arguments, const PushOptions& defaults) {
  auto config = selected_config_with_store(arguments);
  LineReader lines(*arguments.text("--jsonl"));
  const auto total = check_lines(lines, defaults, config);
  lines.rewind();
  CommandSession session(std::move(config));
  LinePusher(session.client, total, arguments.json()).push_all(lines, defaults, session.config);
  return ExitStatus::done;
}

std::string id_line(const std::string& id, bool is_duplicate, bool json) {
  return json ? JsonObject().add("id", id).add("duplicate", is_duplicate).line() : id + '\n';
}

void hint_if_unknown(const Config& config, std::string_view handler) {
  if (config.handlers.empty() || config.handlers.contains(handler)) return;
  tell(fmt::format("this config has no handler {}, so its jobs wait for a supervisor with one{}", excerpt(handler),
                   did_you_mean_key(handler, config.handlers)),
       "note: ");
}

}  // namespace queue
