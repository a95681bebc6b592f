#include "workflow/advancer.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace queue {
namespace {

// What one call may carry, so that it takes Redis a few milliseconds at max_a_call.
constexpr std::size_t piece_bytes = std::size_t{512} << 10;
constexpr std::size_t items_a_call = 128;
constexpr std::size_t children_a_call = 24;

constexpr std::size_t max_definitions = 256;

StepWork work_of(const StepConfig& step, const Move& move) {
  // The step fails as it begins.
  if (!move.error.empty()) return {.catches = true};
  const bool tolerates = fans_out(step) && step.max_failures;
  return {.total = fans_out(step) ? move.items
                   : step.handler ? 1
                                  : 0,
          .fans_out = fans_out(step),
          .keeps = step.result.has_value(),
          .cut_from = move.list.from,
          .cut_to = move.list.to,
          .handler = step.handler,
          .workflow = step.workflow,
          .queue = step.queue,
          .group = step.concurrency_group,
          .limit = step.concurrency_limit,
          .cost = step.cost_units,
          .tokens = step.tokens,
          .max_failures = tolerates ? std::optional(step.max_failures->among(move.items)) : std::nullopt,
          .catches = step.on_error.has_value(),
          .undoable = step.compensate.has_value()};
}

std::optional<std::int64_t> wait_ms_of(const StepConfig& step) {
  const auto span = step.on.empty() ? step.sleep : step.timeout;
  return span ? std::optional(whole_ms(*span)) : std::nullopt;
}

/// `from` is the step that the run is at.
MoveRequest request_for(const StepConfig& from, const Move& move, bool drafted) {
  MoveRequest request{
      .kind = move.kind, .asked = move.asked, .step_has_failed = move.step_has_failed, .drafted = drafted};
  if (!move.error.empty()) {
    request.error = move.error;
    request.cause = move.cause;
  }
  if (!move.unquoted_error.empty()) request.unquoted = move.unquoted_error;
  if (move.step_has_finished) request.compensate = from.compensate;
  if (move.step == nullptr) return request;
  const StepConfig& step = *move.step;
  request.step = step.name;
  request.wait_ms = wait_ms_of(step);
  if (!step.on.empty()) request.events = events_of(step);
  if (step.handler || (step.on.empty() && !step.sleep)) request.work = work_of(step, move);
  return request;
}

RunSnapshot snapshot_of(const TakenRun& run, std::string state, std::string output) {
  return {.step = run.step,
          .phase = run.phase,
          .state = std::move(state),
          .output = std::move(output),
          .signal = run.signal,
          .job = run.job,
          .step_has_failed = run.work && run.work->has_failed,
          .run_has_stopped = run.has_stopped,
          .transitions = run.transitions,
          .max_transitions = run.limits.max_transitions,
          .max_for_each_items = run.limits.max_for_each_items,
          .max_state_bytes = run.limits.max_state_bytes};
}

}  // namespace

Advancer::Found Advancer::advance(const std::optional<std::string>& run) {
  Parts taken = call_("run_take", run ? Parts{*run} : Parts{});
  if (taken.at(0) == "1") return Found::held;
  for (std::size_t at = 1; at < taken.size(); at += 3) {
    try {
      advance_one(decode_json<TakenRun>(taken[at]), std::move(taken.at(at + 1)), std::move(taken.at(at + 2)));
    } catch (const Overtaken&) {
      // Whatever changed the run has listed its next move.
    }
  }
  return taken.size() > 1 ? Found::moves : Found::nothing;
}

Parts Advancer::call_for(const TakenRun& run, std::string_view function, Parts arguments) {
  arguments.insert(arguments.begin(), {run.id, std::to_string(run.version)});
  Parts reply = call_(function, arguments);
  if (reply.empty()) throw Overtaken{};
  return reply;
}

void Advancer::advance_one(const TakenRun& run, std::string state, std::string output) {
  const Steps& steps = steps_of(run);
  while (std::ssize(state) < run.state_bytes) {
    state += call_for(run, "run_state", {std::to_string(state.size())}).front();
  }
  const StepConfig& step = steps.at(run.step);
  RunSnapshot snapshot = snapshot_of(run, std::move(state), std::move(output));
  if (run.work && run.work->spread < run.work->total && !snapshot.step_has_failed && !run.has_stopped) {
    return spread(run, FanOut(step, snapshot.state));
  }
  if (run.work && run.work->keeps) snapshot.output = gather(run);
  if (run.work && step.errors) snapshot.failures = failures_of(run);
  commit(run, step, next_move(steps, snapshot));
}

const Steps& Advancer::steps_of(const TakenRun& run) {
  const std::string name = run.policy + run.workflow;
  if (const auto known = steps_.find(name); known != steps_.end()) return known->second;
  if (steps_.size() >= max_definitions) steps_.clear();
  auto list = decode_json<std::vector<StepConfig>>(call_for(run, "run_steps").front());
  return steps_.emplace(name, std::move(list)).first->second;
}

std::string Advancer::gather(const TakenRun& run) {
  std::string list = "[";
  const std::int64_t total = run.work->total;
  for (std::int64_t index = 0; index < total;) {
    for (const std::string& result : call_for(run, "run_results", {std::to_string(index)})) {
      if (index++ > 0) list += ',';
      append_item_result(list, result);
    }
  }
  list += ']';
  return list;
}

std::vector<StepFailure> Advancer::failures_of(const TakenRun& run) {
  const auto count = std::min(static_cast<std::size_t>(run.work->failed.value_or(0)), max_listed_failures);
  std::vector<StepFailure> failures;
  while (failures.size() < count) {
    for (const std::string& failure : call_for(run, "run_errors", {std::to_string(failures.size())})) {
      failures.push_back(decode_json<StepFailure>(to_utf8(failure)));
    }
  }
  return failures;
}

void Advancer::spread(const TakenRun& run, const FanOut& fan_out) {
  const std::size_t max_a_call = run.work->workflow ? children_a_call : items_a_call;
  for (auto from = static_cast<std::size_t>(run.work->spread); from < fan_out.size();) {
    Parts arguments{std::to_string(from), fan_out.shares_state() ? "1" : "0"};
    const std::size_t end = std::min(fan_out.size(), from + max_a_call);
    for (std::size_t index = from, bytes = 0; index < end && bytes < piece_bytes; ++index) {
      bytes += arguments.emplace_back(fan_out.text(index)).size();
    }
    from = std::stoul(call_for(run, "run_spread", std::move(arguments)).front());
  }
}

void Advancer::commit(const TakenRun& run, const StepConfig& step, Move move) {
  const bool drafted = move.state && move.state->size() > piece_bytes;
  Parts arguments{encode_json(request_for(step, move, drafted))};
  if (move.state && drafted) {
    // The end goes first, so that Redis allocates the whole once and no more.
    for (std::size_t end = move.state->size(); end > 0;) {
      const std::size_t size = std::min(end, piece_bytes);
      end -= size;
      call_for(run, "run_draft",
               {std::to_string(move.state->size()), std::to_string(end), move.state->substr(end, size)});
    }
  } else if (move.state) {
    arguments.push_back(std::move(*move.state));
  }
  const Parts reply = call_for(run, "run_move", std::move(arguments));
  if (!on_move_ || run.has_stopped) return;
  on_move_({.run = run.id,
            .workflow = run.workflow,
            .step = move.step != nullptr ? move.step->name : run.step,
            .status = reply.at(0)});
}

}  // namespace queue
