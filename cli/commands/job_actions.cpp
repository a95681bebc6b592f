#include "cli/commands/job_actions.hpp"

#include <fmt/core.h>

#include <set>

#include "cli/input/job_selector.hpp"
#include "cli/output/output.hpp"
#include "cli/output/progress.hpp"
#include "core/text.hpp"

namespace queue {

std::vector<std::string> ids_or_all(const Arguments& arguments, std::string_view command) {
  std::vector<std::string> ids;
  std::set<std::string> seen;
  for (const std::string& id : arguments.list("ID...")) {
    if (seen.insert(id).second) ids.push_back(id);
  }
  if (ids.empty() && !arguments.has("--all")) throw InputError(fmt::format("queue {} needs ID or --all", command));
  for (const Flag& flag : with_job_selectors({"--state"}, {{"--all"}})) arguments.refuse_together("ID...", flag.name);
  return ids;
}

BulkCount act_on_each(const std::vector<std::string>& ids, const std::function<void(const std::string&)>& act) {
  BulkCount count;
  for (const std::string& id : ids) {
    try {
      act(id);
      ++count.done;
    } catch (const StoreError& error) {
      if (error.fault() != StoreFault::state || ids.size() == 1) throw;
      tell(error.what(), "error: ");
      ++count.left;
    }
  }
  return count;
}

void with_bulk_options(const Arguments& arguments, std::string_view verb,
                       const std::function<void(const BulkOptions&)>& act) {
  const bool is_dry = arguments.has("--dry-run");
  Progress progress(is_dry ? "Counted" : verb);
  act({is_dry, [&](std::int64_t done) { progress.show(done); }});
}

void print_action_report(const Arguments& arguments, const JsonObject& json, const std::string& text) {
  print(arguments.json() ? json.line() : text + '\n');
  if (arguments.has("--dry-run")) tell("that was a dry run, and nothing has changed", "note: ");
}

void tell_of_jobs_left(const BulkCount& count, std::string_view usual_reasons) {
  if (count.left == 0) return;
  std::string note = fmt::format("left {}", counted(count.left, "job"));
  note += count.objections.empty() ? fmt::format(", {}; --dry-run names some", usual_reasons) : ":";
  for (const std::string& objection : count.objections) note += "\n  " + printable(objection);
  if (!count.objections.empty() && count.left > std::ssize(count.objections)) note += "\n  ...";
  tell(note, "note: ");
}

}  // namespace queue
