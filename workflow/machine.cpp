#include "workflow/machine.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "core/json_text.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"
#include "workflow/definition.hpp"

namespace queue {
namespace {

/// Up to this size a copy of the state in each item costs little more than a reference to it.
constexpr std::size_t small_state_bytes = 128;
constexpr std::size_t quoted_bytes = 200;

std::string item_payload(std::string_view element, std::size_t index, std::optional<std::string_view> state) {
  return state ? fmt::format(R"({{"item":{},"index":{},"state":{}}})", element, index, *state)
               : fmt::format(R"({{"item":{},"index":{}}})", element, index);
}

const std::string& list_key(const StepConfig& step) { return step.for_each ? *step.for_each : *step.start_workflows; }

/// The start of a handler's or a user's text, for a run's error.
std::string quoted_output(std::string_view text) {
  const std::string_view start = utf8_prefix(trimmed(text), quoted_bytes);
  return printable(start) + (start.size() < trimmed(text).size() ? "..." : "");
}

std::vector<std::string_view> elements_for(const StepConfig& step, const RunState& state) {
  const auto list = state.find(list_key(step));
  // Many languages write an empty list as null.
  if (!list || list == "null") return {};
  if (!list->starts_with('[')) {
    throw InputError(fmt::format(R"(step "{}" needs a list in the state's "{}", which is {})", step.name,
                                 list_key(step), quoted_output(*list)));
  }
  return json_elements(*list);
}

Move tripped(std::string_view guardrail, std::int64_t limit, std::int64_t asked, const std::string& how) {
  return {
      .error = fmt::format("{}: the limit is {}, and {}", guardrail, limit, how), .cause = guardrail, .asked = asked};
}

void check_payload(const StepConfig& step, std::size_t bytes) {
  if (bytes <= max_payload_bytes) return;
  throw InputError(fmt::format(R"(step "{}" would get a payload of {} bytes; the limit is {} MiB)", step.name, bytes,
                               max_payload_bytes >> 20));
}

Move entry_to_fan_out(const StepConfig& step, const RunSnapshot& run, const RunState& state, std::size_t state_bytes) {
  const auto elements = elements_for(step, state);
  Move move{.kind = Move::Kind::enter, .items = std::ssize(elements), .list = state.span_of(list_key(step))};
  if (step.for_each && move.items > run.max_for_each_items) {
    return tripped("max_for_each_items", run.max_for_each_items, move.items,
                   fmt::format(R"(step "{}" asked for {} items)", step.name, move.items));
  }
  const std::size_t beside_item =
      item_payload("", elements.size(), "").size() + state_bytes - (move.list.to - move.list.from);
  for (std::size_t index = 0; index < elements.size(); ++index) {
    check_payload(step, elements[index].size() + (step.for_each ? beside_item : 0));
    if (step.start_workflows && !elements[index].starts_with('{')) {
      throw InputError(fmt::format(R"(step "{}" needs an object as each run's state, but element {} of "{}" is {})",
                                   step.name, index, list_key(step), quoted_output(elements[index])));
    }
  }
  return move;
}

Move entry_to(const StepConfig& step, const RunSnapshot& run, const RunState& state, std::size_t state_bytes) {
  if (run.transitions >= run.max_transitions) {
    return tripped("max_transitions", run.max_transitions, run.transitions + 1,
                   fmt::format(R"(entering step "{}" would make {})", step.name, run.transitions + 1));
  }
  try {
    if (fans_out(step)) return entry_to_fan_out(step, run, state, state_bytes);
    if (step.handler) check_payload(step, state_bytes);
    return {.kind = Move::Kind::enter};
  } catch (const InputError& error) {
    return {.kind = step.on_error ? Move::Kind::enter : Move::Kind::fail,
            .error = error.what(),
            .cause = "bad_input",
            .unquoted_error = fmt::format(R"(step "{}" cannot use the run's state)", step.name)};
  }
}

/// The name that a step's output gives under a key such as _next_step.
std::optional<std::string> steered(const ByName<std::string>& steering, std::string_view key) {
  const auto given = steering.find(key);
  if (given == steering.end() || given->second == "null") return std::nullopt;
  if (!given->second.starts_with('"')) {
    throw InputError(fmt::format("{} must be a string, not {}", key, quoted_output(given->second)));
  }
  return json_string_value(given->second);
}

/// A step to go to, or else the kind of move that stays.
struct Way {
  const StepConfig* step = nullptr;
  Move::Kind otherwise = Move::Kind::succeed;
};

Way way_after(const Steps& steps, const StepConfig& step) { return {step.end ? nullptr : steps.after(step)}; }

Way way_onward(const Steps& steps, const StepConfig& step, const RunSnapshot& run,
               const ByName<std::string>& steering) {
  if (const auto next = steered(steering, "_next_step")) {
    if (steps.places().contains(*next)) return {&steps.at(*next)};
    throw InputError(fmt::format("there is no step {}{}", excerpt(*next), did_you_mean_key(*next, steps.places())));
  }
  if (step.on.empty()) return way_after(steps, step);
  const auto event = steered(steering, "_event");
  if (event && !step.on.contains(*event)) {
    throw InputError(fmt::format("it has no event {}; it takes {}", excerpt(*event), fmt::join(events_of(step), ", ")));
  }
  // A signal that came while the action ran was there first, and its sender has been told that it was taken.
  if (!event || run.signal) return {.otherwise = Move::Kind::wait};
  return {&steps.at(step.on.find(*event)->second)};
}

void store_results(const StepConfig& step, const RunSnapshot& run, RunState& state) {
  // A fan-out that failed as it began has none.
  if (!step.result || run.output.empty()) return;
  // Results that are each within the limit on nesting may pass it inside the state.
  RunState checked;
  checked.merge(fmt::format(R"({{"":{}}})", run.output));
  state.set(*step.result, run.output);
}

/// Merges the step's output or the signal into the state, and returns where the run goes next.
Way take_input(const Steps& steps, const RunSnapshot& run, RunState& state) {
  const StepConfig& step = steps.at(run.step);
  state.merge(run.state);
  if (run.phase == Phase::enter) return {&step};
  if (step.sleep) return way_after(steps, step);
  if (run.phase == Phase::wait) {
    if (!run.signal) return {&steps.at(step.on_timeout.value_or(""))};
    state.merge(run.output);
    return {&steps.at(step.on.at(*run.signal))};
  }
  if (fans_out(step)) store_results(step, run, state);
  if (run.step_has_failed) return {&steps.at(step.on_error.value_or(""))};
  return way_onward(steps, step, run, fans_out(step) ? ByName<std::string>{} : state.merge(run.output));
}

/// What the run was given, as the subject of a sentence.
std::string input_of(const RunSnapshot& run) {
  if (run.phase == Phase::enter) return "the run was given";
  return run.phase == Phase::wait && run.signal ? fmt::format(R"(signal "{}" brought)", *run.signal)
                                                : fmt::format(R"(step "{}" returned)", run.step);
}

void store_failures(const StepConfig& step, const RunSnapshot& run, const std::vector<StepFailure>& failures,
                    RunState& state) {
  if (!step.errors) return;
  // With no value the key takes its place, and the rest of the state can be measured.
  state.set(*step.errors, "");
  if (auto list = failure_list(failures, run.max_state_bytes - std::ssize(state.text()))) {
    state.set(*step.errors, std::move(*list));
  } else {
    state.erase(*step.errors);
  }
}

Move move_along(const Way& way, const RunSnapshot& run, const RunState& state) {
  std::string text = state.text();
  if (std::ssize(text) > run.max_state_bytes) {
    return tripped("max_state_bytes", run.max_state_bytes, std::ssize(text),
                   fmt::format("what {} makes a state of {} bytes", input_of(run), text.size()));
  }
  Move move = way.step != nullptr ? entry_to(*way.step, run, state, text.size()) : Move{.kind = way.otherwise};
  move.step = way.step;
  if (text != run.state) move.state = std::move(text);
  return move;
}

/// For a failure that the store has not seen. `failing` is the move if the step has no `on_error`.
Move move_after_failure(const Steps& steps, const RunSnapshot& run, Move failing) {
  const StepConfig& step = steps.at(run.step);
  if (!step.on_error) return failing;
  RunState state;
  state.merge(run.state);
  store_failures(step, run, {{.job = run.phase == Phase::work ? run.job : std::nullopt, .error = failing.error}},
                 state);
  Move move = move_along({&steps.at(*step.on_error)}, run, state);
  move.step_has_failed = true;
  return move;
}

Move move_after_bad_input(const Steps& steps, const RunSnapshot& run, const InputError& error) {
  const bool is_first = run.phase == Phase::enter;
  Move failing{.error = fmt::format("{} {}, which cannot be used: {}", input_of(run),
                                    quoted_output(is_first ? run.state : run.output), error.what()),
               .cause = is_first ? "bad_state" : "bad_output",
               .unquoted_error = fmt::format("what {} cannot be used", input_of(run))};
  if (run.run_has_stopped) return {.kind = Move::Kind::conclude};
  // A bad first state or signal is its sender's fault, and not the step's.
  if (run.phase != Phase::work) return failing;
  return move_after_failure(steps, run, std::move(failing));
}

/// No guardrail holds a compensation, but it gets the earlier state rather than one that is too large for a payload.
Move conclusion(const RunState& state) {
  Move move{.kind = Move::Kind::conclude, .state = state.text(), .step_has_finished = true};
  if (move.state->size() > max_payload_bytes) move.state.reset();
  return move;
}

}  // namespace

Steps::Steps(std::vector<StepConfig> list) : list_(std::move(list)) {
  for (std::size_t place = 0; place < list_.size(); ++place) places_[list_[place].name] = place;
}

const StepConfig* Steps::after(const StepConfig& step) const {
  const std::size_t next = places_.at(step.name) + 1;
  return next < list_.size() ? &list_[next] : nullptr;
}

Move next_move(const Steps& steps, const RunSnapshot& run) {
  const StepConfig& step = steps.at(run.step);
  const bool has_timed_out = run.phase == Phase::wait && !run.signal && !step.sleep;
  if (has_timed_out && !step.on_timeout) {
    return move_after_failure(
        steps, run,
        {.error = fmt::format(R"(step "{}": timeout: it waited {} for {})", step.name,
                              format_duration(step.timeout.value_or(0s)), fmt::join(events_of(step), " or ")),
         .cause = "timeout"});
  }
  RunState state;
  Way way;
  try {
    way = take_input(steps, run, state);
  } catch (const InputError& error) {
    return move_after_bad_input(steps, run, error);
  }
  if (run.phase == Phase::enter) return move_along(way, run, state);
  store_failures(step, run, run.failures, state);
  if (run.run_has_stopped) return conclusion(state);
  Move move = move_along(way, run, state);
  move.step_has_failed = run.step_has_failed;
  move.step_has_finished = !run.step_has_failed && !has_timed_out && move.cause != "max_state_bytes";
  return move;
}

FanOut::FanOut(const StepConfig& step, std::string_view state) : makes_jobs_(step.for_each.has_value()) {
  state_.merge(state);
  elements_ = elements_for(step, state_);
  const auto [from, to] = state_.span_of(list_key(step));
  if (state.size() - (to - from) <= small_state_bytes)
    small_state_ = std::string(state.substr(0, from)) += state.substr(to);
}

std::string FanOut::text(std::size_t index) const {
  return makes_jobs_ ? item_payload(elements_[index], index, small_state_) : std::string(elements_[index]);
}

}  // namespace queue
