#include "jobs/exchange.hpp"

#include "core/typed_json.hpp"

namespace queue {
namespace {

ReportedOutcome as_reported(const std::string& id, const Outcome& outcome) {
  ReportedOutcome reported{.id = id,
                           .kind = outcome.kind,
                           .tokens = outcome.tokens,
                           .result_bytes = outcome.result_bytes,
                           .reached = outcome.reached,
                           .pause = outcome.pause,
                           .solo = outcome.solo,
                           .handled = outcome.handled};
  if (outcome.kind != OutcomeKind::succeeded && outcome.kind != OutcomeKind::unstarted) reported.error = outcome.text;
  if (outcome.delay) reported.delay = std::chrono::milliseconds(whole_ms(*outcome.delay));
  return reported;
}

}  // namespace

bool is_plain_success(const Outcome& outcome) {
  return outcome.kind == OutcomeKind::succeeded && !outcome.tokens && !outcome.pause && !outcome.result_bytes;
}

std::vector<std::string_view> arguments_of(ExchangeRequest request, std::span<const JobOutcome> ended,
                                           std::string& text) {
  std::vector<std::string_view> arguments(1);
  arguments.reserve(1 + 2 * ended.size());
  for (const auto& [id, outcome] : ended) {
    if (outcome.kind != OutcomeKind::succeeded) {
      request.outcomes.push_back(as_reported(id, outcome));
      continue;
    }
    const std::string_view stamp = arguments.emplace_back(std::string_view(id).substr(0, stamp_length));
    if (!is_plain_success(outcome)) request.notes[std::string(stamp)] = as_reported(id, outcome);
    arguments.emplace_back(outcome.text);
  }
  text = encode_json(request);
  arguments[0] = text;
  return arguments;
}

std::vector<std::string> arguments_of(const RecoverRequest& request, std::vector<std::string> held) {
  held.insert(held.begin(), encode_json(request));
  return held;
}

}  // namespace queue
