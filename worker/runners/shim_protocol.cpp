#include "worker/runners/shim_protocol.hpp"

#include <algorithm>

#include "core/json_writer.hpp"
#include "worker/runners/outcomes.hpp"

namespace queue {

void append_shim_request(std::string& out, const Job& job) {
  out.append(R"({"id":")").append(job.id).append(R"(","queue":)");
  append_json_string(out, job.batch->queue);
  out.append(R"(,"bytes":)").append(std::to_string(job.payload.size()));
  out.append(job.is_discard ? R"(,"discard":true)" : "").append("}\n").append(job.payload);
}

void append_shim_stop(std::string& out, const Job& job, const HandlerConfig& handler, Stop why) {
  if (why != Stop::timeout && why != Stop::cancelled) return;
  JsonObject line;
  line.add("stop", job.id).add("why", why == Stop::timeout ? "timeout" : "cancelled");
  out.append(line.add("error", outcome_of_stop(why, timeout_of(job, handler)).text).line());
}

WarmReply parse_shim_reply(std::string_view line) {
  const std::vector<JsonMember> members = json_members(line, max_line_keys);
  const auto says = [&](std::string_view key) {
    const auto member = std::ranges::find(members, key, &JsonMember::key);
    return member != members.end() && member->value != "null" && truth_of(*member);
  };
  const bool is_quiet = says("quiet");
  if (is_quiet && std::ranges::find(members, "id", &JsonMember::key) == members.end()) return {.quiet = true};

  WarmReply reply = reply_in(members);
  reply.quiet = is_quiet;
  Outcome& outcome = reply.outcome;
  if (outcome.kind == OutcomeKind::succeeded) return reply;
  if (says("handled")) {
    outcome = {.kind = OutcomeKind::failed, .text = std::move(outcome.text), .tokens = outcome.tokens, .handled = true};
  } else if (says("unstarted")) {
    outcome = {OutcomeKind::unstarted, "its process gave it back"};
    // Otherwise the job would go to and fro.
    reply.quiet = true;
  }
  return reply;
}

}  // namespace queue
