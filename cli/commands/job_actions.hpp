// What retry, cancel and purge share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/parser/command.hpp"
#include "jobs/selection.hpp"

namespace queue {

inline constexpr Flag dry_run_flag{"--dry-run", "", "Print the same report, and change nothing"};

/// The ids that were given, each once; none for --all. Throws InputError for both, for neither, and for an id beside a
/// selector.
[[nodiscard]] std::vector<std::string> ids_or_all(const Arguments& arguments, std::string_view command);

/// Calls `act` for each id. A refusal is told and counted, and stops nothing; that of a lone id is thrown.
BulkCount act_on_each(const std::vector<std::string>& ids, const std::function<void(const std::string&)>& act);

/// Calls `act` with the options for --dry-run, and shows its progress after `verb`.
void with_bulk_options(const Arguments& arguments, std::string_view verb,
                       const std::function<void(const BulkOptions&)>& act);

/// Prints the report, and then says that it was a dry run, if it was.
void print_action_report(const Arguments& arguments, const JsonObject& json, const std::string& text);

/// Says how many jobs were left, and why: by their own objections if there are any, else by `usual_reasons`.
void tell_of_jobs_left(const BulkCount& count, std::string_view usual_reasons);

}  // namespace queue
