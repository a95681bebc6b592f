// What a warm handler or a shim writes, and the line that it is sent.
#include <memory>

#include "tests/fuzz/fuzz.hpp"
#include "worker/runners/shim_protocol.hpp"

namespace {

std::string request_with(std::string_view payload) {
  queue::Job job;
  job.batch = std::make_shared<const queue::Batch>();
  job.payload = payload;
  std::string line;
  queue::append_request(line, job, {});
  return line;
}

}  // namespace

void queue::fuzz(std::string_view input) {
  if (const auto line = accepted(request_with, input)) insist(line->find('\n') == line->size() - 1);

  if (const auto shims = accepted(parse_shim_reply, input)) {
    insist(shims->quiet || !shims->id.empty());
    insist(!shims->outcome.handled || (shims->outcome.kind == OutcomeKind::failed && !shims->outcome.pause));
  }

  const auto reply = accepted(parse_reply, input);
  if (!reply) return;
  insist(!reply->quiet && !reply->outcome.handled && reply->outcome.kind != OutcomeKind::unstarted);
  if (reply->update) return insist(reply->update->progress.value_or("").find('\n') == std::string::npos);
  const Outcome& outcome = reply->outcome;
  insist(!reply->id.empty() && outcome.tokens.value_or(0) >= 0 && outcome.tokens.value_or(0) <= max_amount);
  insist(outcome.delay.value_or(0s) >= 0s);
  // The store adds a pause's length to the time.
  if (outcome.kind == OutcomeKind::succeeded) insist(!outcome.pause || outcome.delay);
  if (outcome.kind == OutcomeKind::succeeded) insist(accepted(request_with, outcome.text).has_value());
}
