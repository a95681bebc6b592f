#include "workflow/bulk.hpp"

#include <algorithm>
#include <unordered_set>

namespace queue {
namespace {

bool has_arrived(Client& client, RunAction action, const std::string& id) {
  try {
    const std::string status = inspect_run(client, id).status;
    return action == RunAction::cancel ? status == "cancelled" : action == RunAction::retry && status != "failed";
  } catch (const StoreError& error) {
    if (error.fault() != StoreFault::state) throw;
    return true;
  }
}

}  // namespace

std::vector<SelectedRun> select_runs(Client& client, RunSelection selection) {
  std::vector<SelectedRun> runs;
  do {
    const Parts reply = client.call("run_select", {encode_json(selection)});
    selection.after = reply.at(0);
    for (std::size_t at = 1; at < reply.size(); ++at) runs.push_back(decode_json<SelectedRun>(reply[at]));
  } while (selection.after != "");
  std::reverse(runs.begin(), runs.end());
  return runs;
}

BulkReport act_on_runs(std::vector<SelectedRun> runs,
                       const std::function<std::optional<std::string>(const std::string&)>& act) {
  BulkReport report;
  std::unordered_set<std::string> acted_on;
  for (SelectedRun& run : runs) {
    if (std::ranges::any_of(run.goes_with, [&](const std::string& id) { return acted_on.contains(id); })) {
      run.objection.reset();
    } else if (!run.objection) {
      run.objection = act(run.id);
      if (!run.objection) acted_on.insert(run.id);
    }
    if (run.objection) {
      report.left.push_back(std::move(run));
    } else {
      report.done.push_back(std::move(run.id));
    }
  }
  return report;
}

std::optional<std::string> try_action(Client& client, RunAction action, const std::string& id,
                                      const std::function<void()>& act) {
  try {
    act();
  } catch (const StoreError& error) {
    const StoreFault fault = error.fault();
    if (fault != StoreFault::state && fault != StoreFault::full && fault != StoreFault::input) throw;
    if (!has_arrived(client, action, id)) return error.what();
  }
  return std::nullopt;
}

}  // namespace queue
