#include "workflow/graph.hpp"

#include <fmt/format.h>

#include "workflow/machine.hpp"

namespace queue {
namespace {

/// Mermaid reads HTML, Markdown and its own directives in a label, so other ASCII signs go in as entity codes.
std::string label_text(std::string_view text) {
  constexpr std::string_view signs = R"(!"#$%&'*:;<>@[\]^`{|}~)";
  std::string label;
  for (const char each : text) {
    label += signs.find(each) == std::string_view::npos ? std::string(1, each) : fmt::format("#{};", int{each});
  }
  return label;
}

std::string label_of(const StepConfig& step) {
  std::vector<std::string> lines{step.name};
  if (step.for_each) {
    lines.push_back(fmt::format("{} for each of {}", step.handler.value_or(""), *step.for_each));
  } else if (step.start_workflows) {
    lines.push_back(fmt::format("a run of {} for each of {}", step.workflow.value_or(""), *step.start_workflows));
  } else if (step.sleep) {
    lines.push_back("sleep " + format_duration(*step.sleep));
  } else if (step.handler && step.handler != step.name) {
    lines.push_back(*step.handler);
  }
  if (const auto limit = step.max_failures; limit && fans_out(step)) {
    const double percent = static_cast<double>(limit->amount) * 100 / FailureLimit::whole_share;
    lines.push_back(limit->is_share ? fmt::format("{}% may fail", percent) : fmt::format("{} may fail", limit->amount));
  }
  if (step.compensate) lines.push_back("undone by " + *step.compensate);
  for (std::string& line : lines) line = label_text(line);
  return fmt::format("{}", fmt::join(lines, "<br>"));
}

}  // namespace

std::string mermaid_of(const WorkflowConfig& workflow) {
  const Steps steps(workflow.steps);
  // A step's name may be anything, such as Mermaid's own word `end`.
  const auto node_of = [&](const std::string& name) { return fmt::format("s{}", steps.places().at(name)); };
  std::string nodes = "flowchart TD\n  started([started])\n";
  std::string routes = "  started --> s0\n";
  bool can_succeed = false;
  bool shows_failure = workflow.on_failure.has_value();
  for (const StepConfig& step : workflow.steps) {
    const std::string node = node_of(step.name);
    const auto route = [&](std::string_view arrow, std::string_view label, std::string_view to) {
      routes += fmt::format("  {} {}|\"{}\"| {}\n", node, arrow, label_text(label), to);
    };
    const bool waits = !step.on.empty();
    nodes += fmt::format("  {}{}\"{}\"{}\n", node, waits ? "{{" : "[", label_of(step), waits ? "}}" : "]");
    for (const auto& [event, next] : step.on) route("-->", event, node_of(next));
    if (!waits) {
      const StepConfig* next = step.end ? nullptr : steps.after(step);
      can_succeed = can_succeed || next == nullptr;
      routes += fmt::format("  {} --> {}\n", node, next != nullptr ? node_of(next->name) : "succeeded");
    } else if (step.timeout) {
      const auto& next = step.on_timeout ? step.on_timeout : step.on_error;
      shows_failure = shows_failure || !next;
      route("-.->", "timeout " + format_duration(*step.timeout), next ? node_of(*next) : "failed");
    }
    if (step.on_error) route("-.->", "error", node_of(*step.on_error));
  }
  if (can_succeed) nodes += "  succeeded([succeeded])\n";
  if (shows_failure) nodes += "  failed([failed])\n";
  if (workflow.on_failure) {
    nodes += fmt::format("  on_failure[\"{}\"]\n", label_text(*workflow.on_failure));
    routes += "  failed -.->|\"on_failure\"| on_failure\n";
  }
  return nodes + routes;
}

}  // namespace queue
