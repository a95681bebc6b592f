#include "workflow/runs.hpp"

#include "workflow/advancer.hpp"

namespace queue {
namespace {

constexpr Duration between_looks_at_a_held_run = 5ms;

void finish_walks(Client& client, const std::string& root) {
  while (client.call("run_walk", {root}).at(0) == "1") {
  }
}

}  // namespace

std::string start_run(Client& client, const NewRun& run) {
  RunOptions options = run.options;
  if (run.policy) options.policy = run.policy->digest;
  for (;;) {
    const Parts reply = client.call_once_replicated("run_start", {run.workflow, run.state, encode_json(options)});
    if (!reply.empty() || !run.policy) return reply.at(0);
    upload_policy(client, *run.policy);
  }
}

void advance_run(Client& client, const std::string& id) {
  Advancer advancer(std::bind_front(&Client::call, &client));
  for (Advancer::Found found{}; (found = advancer.advance(id)) != Advancer::Found::nothing;) {
    if (found == Advancer::Found::held) client.rest(between_looks_at_a_held_run);
  }
}

void forget_run(Client& client, const std::string& id) { client.call_once("run_forget", {id}); }

void signal_run(Client& client, const std::string& id, const std::string& event, const std::string& json,
                const std::optional<std::string>& step) {
  // The step that takes the event may be a move away.
  advance_run(client, id);
  Parts arguments{id, event, json};
  if (step) arguments.push_back(*step);
  client.call_once_replicated("run_signal", std::move(arguments));
  advance_run(client, id);
}

void cancel_run(Client& client, const std::string& id) {
  finish_walks(client, client.call_once("run_cancel", {id}).at(0));
  advance_run(client, id);
}

void retry_run(Client& client, const std::string& id, bool latest, const std::optional<Policy>& policy) {
  Parts arguments{id, latest ? "1" : "0"};
  if (latest && policy) arguments.push_back(policy->digest);
  for (std::string answer; answer != "resumed";) {
    const Parts reply = client.call_once("run_retry", arguments);
    answer = reply.at(1);
    if (answer == "missing" && policy) upload_policy(client, *policy);
    finish_walks(client, reply.at(0));
  }
  advance_run(client, id);
}

void purge_run(Client& client, const std::string& id) {
  for (std::string answer; answer != "purged";) {
    const Parts reply = client.call_once("run_purge", {id});
    answer = reply.at(1);
    finish_walks(client, reply.at(0));
  }
}

RunDetails inspect_run(Client& client, const std::string& id, std::size_t max_children) {
  return parse_run_details(client.call("run_inspect", {id, std::to_string(max_children)}));
}

RunDetails inspect_run_with_state(Client& client, const std::string& id, std::size_t max_children) {
  RunDetails run = inspect_run(client, id, max_children);
  while (std::ssize(run.state) < run.state_bytes()) {
    const Parts piece = client.call("run_state", {id, std::to_string(run.version), std::to_string(run.state.size())});
    if (piece.empty()) {
      run = inspect_run(client, id, max_children);
    } else {
      run.state += piece.front();
    }
  }
  return run;
}

std::vector<RunView> list_children(Client& client, const std::string& id, const std::string& after,
                                   std::size_t max_runs) {
  std::vector<RunView> runs;
  for (const std::string& part : client.call("run_children", {id, after, std::to_string(max_runs)}))
    runs.push_back(parse_run_view(part));
  return runs;
}

std::vector<StepConfig> steps_of_run(Client& client, const std::string& id) {
  return decode_json<std::vector<StepConfig>>(client.call("run_definition", {id}).at(0));
}

void explain_run(Client& client, RunDetails& run) {
  try {
    std::optional<std::string> job = run.awaited_job;
    for (std::optional<std::string> child = run.awaited_run; child;) {
      const RunDetails below = inspect_run(client, *child);
      job = below.awaited_job;
      child = below.awaited_run;
    }
    if (job) run.why = explain_job(client, *job);
  } catch (const StoreError& error) {
    // What the run waited for has ended since, and is not kept.
    if (error.fault() != StoreFault::state) throw;
  }
}

std::vector<RunView> list_runs(Client& client, RunFilter filter, std::size_t max_runs) {
  std::vector<RunView> runs;
  do {
    const Parts reply = client.call("run_list", {encode_json(filter)});
    filter.after = reply.at(0);
    for (std::size_t at = 1; at < reply.size() && runs.size() < max_runs; ++at)
      runs.push_back(parse_run_view(reply[at]));
  } while (filter.after != "" && runs.size() < max_runs);
  return runs;
}

RunTotals run_totals(Client& client) { return parse_run_totals(client.call("run_totals").at(0)); }

}  // namespace queue
