#include "jobs/status.hpp"

#include <algorithm>
#include <tuple>

#include "jobs/job_view.hpp"

namespace queue {
namespace {

std::vector<QueueStatus> read_queues(Client& client, std::size_t max_queues) {
  std::vector<QueueStatus> queues;
  std::string after;
  do {
    const auto reply = client.call("status_queues", {after});
    after = reply.at(0);
    for (std::size_t at = 1; at < reply.size(); ++at) queues.push_back(decode_json<QueueStatus>(reply[at]));
  } while (!after.empty() && queues.size() < max_queues);
  std::ranges::sort(queues, {}, &QueueStatus::name);
  const auto same_name = [](const QueueStatus& one, const QueueStatus& other) { return one.name == other.name; };
  queues.erase(std::unique(queues.begin(), queues.end(), same_name), queues.end());
  return queues;
}

template <class Account>
JsonObject account_json(const Account& account) {
  return json_with_nulls(account, {"name"});
}

JsonObject account_json(const HandlerStatus& handler) {
  JsonObject json;
  json.add("waiting", handler.waiting).add("running", handler.running);
  json.add("concurrency_limit", handler.concurrency_limit).add("paused", handler.paused);
  json.add("sources", typed_json::write(handler.sources));
  json.add("profile", Json::verbatim(profile_json(handler.profile)));
  return json;
}

template <class Account>
JsonObject accounts_by_name(const std::vector<Account>& accounts) {
  JsonObject json;
  for (const auto& account : accounts) json.add(account.name, account_json(account));
  return json;
}

}  // namespace

std::vector<AccountStatus> group_statuses(Client& client, const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t groups_a_call = 50;
  std::vector<AccountStatus> groups;
  for (auto next = names.begin(); next != names.end();) {
    const auto first = std::exchange(next, next + std::min(groups_a_call, names.end() - next));
    for (const auto& part : client.call("status_groups", {first, next}))
      groups.push_back(decode_json<AccountStatus>(part));
  }
  return groups;
}

FleetStatus fleet_status(Client& client, const std::optional<std::string>& group, std::size_t max_queues) {
  const auto reply = client.call("status");
  FleetStatus status{decode_json<FleetTotals>(reply.at(0))};
  for (const auto state : job_states) status.jobs.emplace(state, 0);
  status.queues = read_queues(client, max_queues);

  for (std::size_t at = 1; at + 1 < reply.size(); at += 2) {
    status.supervisors.push_back({parse_report(reply[at + 1]), std::stoll(reply[at])});
  }
  std::ranges::sort(status.supervisors, {}, [](const auto& each) { return std::tie(each.host, each.pid); });

  for (const auto& part : client.call("status_groups", group ? Parts{*group} : Parts{})) {
    status.groups.push_back(decode_json<AccountStatus>(part));
  }
  for (const auto& part : client.call("status_handlers")) {
    const auto account = decode_json<HandlerAccount>(part);
    status.handlers.push_back(
        {static_cast<const AccountStatus&>(account), account.profile ? parse_profile(*account.profile) : Profile{}});
  }
  return status;
}

JsonObject to_json(const FleetStatus& status) {
  JsonObject jobs;
  for (const auto state : job_states) jobs.add(state, status.jobs.find(state)->second);
  JsonArray supervisors;
  for (const auto& each : status.supervisors) supervisors.add(report_json(each).add("silent_ms", each.silent_ms));
  JsonObject json;
  json.add("jobs", jobs).add("queues", accounts_by_name(status.queues)).add("groups", accounts_by_name(status.groups));
  json.add("handlers", accounts_by_name(status.handlers)).add("dead_bytes", status.dead_bytes.count);
  json.add("supervisors", supervisors).add("supervisors_disagree", status.supervisors_disagree);
  return json;
}

}  // namespace queue
