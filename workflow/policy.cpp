#include "workflow/policy.hpp"

#include "workflow/definition.hpp"

namespace queue {

PolicyAdditions workflow_additions(const Config& config) {
  PolicyAdditions additions;
  for (const auto& [name, workflow] : config.workflows) {
    additions.fields["f" + name] = encode_json(outline_of(workflow));
    additions.fields["s" + name] = encode_json(workflow.steps);
  }
  if (!config.workflows.empty()) additions.header.add("has_workflows", true);
  return additions;
}

}  // namespace queue
