#include "frameworks/routing.hpp"

#include <fmt/core.h>

#include "config/framework.hpp"
#include "config/group_template.hpp"
#include "config/patterns.hpp"
#include "core/digest.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"
#include "core/utf8.hpp"
#include "frameworks/messages/celery.hpp"
#include "frameworks/messages/laravel.hpp"
#include "frameworks/messages/sidekiq.hpp"

namespace queue {
namespace {

constexpr std::size_t name_digest_bytes = 1 + 32;  // a tilde and the hex digits

/// What `check_name` accepts.
bool is_valid_name(std::string_view text) {
  if (text.empty() || text.size() > max_name_bytes) return false;
  while (!text.empty()) {
    const auto [code, length] = utf8::first_character(text);
    if (length == 0 || code < 0x20 || (code >= 0x7f && code < 0xa0)) return false;
    text.remove_prefix(length);
  }
  return true;
}

bool ends_in_digest(std::string_view name) {
  if (name.size() < name_digest_bytes) return false;
  name.remove_prefix(name.size() - name_digest_bytes);
  return name.front() == '~' && name.find_first_not_of("0123456789abcdef", 1) == std::string_view::npos;
}

/// Text that is no name, or would pass for a pattern, keeps its start and ends in its digest. So does text that
/// already ends in one: no tenant can pose as another.
std::string name_from_message(std::string text) {
  if (is_valid_name(text) && !text.ends_with('*') && !ends_in_digest(text)) return text;
  const std::string start = printable(utf8_prefix(text, max_name_bytes));
  return std::string(utf8_prefix(start, max_name_bytes - name_digest_bytes)) + '~' + digest_of(text);
}

/// Sets the job's class, and returns its entry. Of a job's two names, that with the closer entry is its class.
const JobClassConfig* choose_class(const HandlerConfig& handler, const MessageHead& head, Routing& routing) {
  routing.job_class = name_from_message(head.job_class);
  if (handler.jobs.empty()) return nullptr;
  const auto closeness = [&](auto entry) {
    if (entry == handler.jobs.end()) return std::size_t{0};
    return entry->first.ends_with('*') ? entry->first.size() : SIZE_MAX;
  };
  auto entry = find_exact_or_prefix(handler.jobs, routing.job_class);
  if (!head.other_name.empty() && closeness(entry) != SIZE_MAX) {
    std::string other_name = name_from_message(head.other_name);
    if (const auto other = find_exact_or_prefix(handler.jobs, other_name); closeness(other) > closeness(entry)) {
      routing.job_class = std::move(other_name);
      entry = other;
    }
  }
  return entry == handler.jobs.end() ? nullptr : &entry->second;
}

template <class Message>
void fill_group(const std::string& group_template, Message& message, Routing& routing) {
  std::string group;
  for (const TemplatePart& part : parse_group_template(group_template)) {
    group += part.text;
    if (part.path.empty()) continue;
    const std::string value = message.argument(part.path).value_or("");
    if (value.empty() && !routing.lacks) routing.lacks = part.argument;
    group += value;
  }
  // A name cannot be empty, and a job with no group would have no limit.
  routing.options.group = group.empty() ? group_template : name_from_message(std::move(group));
}

template <class Message>
Routing route_with(const HandlerConfig& handler, Message message) {
  const MessageHead& head = message.head();
  Routing routing;
  PushOptions& options = routing.options;
  if (is_valid_name(head.queue)) options.queue = head.queue;
  if (!head.fault.empty()) {
    routing.fault = fmt::format("not a {} message: {}", title_of(*handler.framework), head.fault);
    return routing;
  }
  if (head.eta && *head.eta > wall_now()) options.at = head.eta->time_since_epoch();
  const JobClassConfig* entry = choose_class(handler, head, routing);
  if (entry == nullptr) return routing;
  options.concurrency_group = entry->concurrency_group;
  options.cost = entry->cost_units;
  options.tokens = entry->tokens;
  options.memory = entry->memory;
  options.priority = entry->priority;
  if (entry->group) fill_group(*entry->group, message, routing);
  return routing;
}

}  // namespace

Routing route_message(const HandlerConfig& handler, std::string_view message) {
  if (handler.framework == Framework::sidekiq) return route_with(handler, SidekiqMessage(message));
  if (handler.framework == Framework::celery) return route_with(handler, CeleryMessage(message));
  return route_with(handler, LaravelMessage(message));
}

void add_class_options(const Config& config, NewJob& job) {
  const auto handler = config.handlers.find(job.handler);
  if (handler == config.handlers.end() || handler->second.jobs.empty()) return;
  const PushOptions of_class = route_message(handler->second, job.payload).options;
  const auto fill = [&](auto... option) {
    ((job.options.*option = job.options.*option ? job.options.*option : of_class.*option), ...);
  };
  fill(&PushOptions::group, &PushOptions::concurrency_group, &PushOptions::cost, &PushOptions::tokens,
       &PushOptions::memory, &PushOptions::priority);
}

}  // namespace queue
