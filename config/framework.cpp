#include "config/framework.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/patterns.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::array<std::string_view, 3> framework_names{"sidekiq", "celery", "laravel"};

}  // namespace

std::string_view name_of(Framework framework) { return framework_names.at(static_cast<std::size_t>(framework)); }

std::string title_of(Framework framework) {
  std::string title(name_of(framework));
  title[0] = static_cast<char>(title[0] - 'a' + 'A');
  return title;
}

Framework parse_framework(std::string_view name) {
  const auto* found = std::ranges::find(framework_names, lowercase(name));
  if (found == framework_names.end()) {
    throw InputError(fmt::format(R"(must be "sidekiq", "celery" or "laravel", not {})", excerpt(name)));
  }
  return static_cast<Framework>(found - framework_names.begin());
}

void apply_framework_defaults(HandlerConfig& handler) {
  if (!handler.framework) return;
  handler.mode = HandlerMode::warm;
  if (handler.from.empty()) handler.from = {handler.framework == Framework::celery ? "celery" : "default"};
}

const JobClassConfig& config_of_class(const HandlerConfig& handler, std::string_view job_class) {
  static const JobClassConfig unlisted;
  const auto entry = find_exact_or_prefix(handler.jobs, job_class);
  return entry == handler.jobs.end() ? unlisted : entry->second;
}

}  // namespace queue
