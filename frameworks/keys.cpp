#include "frameworks/keys.hpp"

namespace queue {

FrameworkList list_of(const HandlerConfig& handler, const std::string& queue, int step) {
  const std::string& prefix = handler.source.prefix;
  if (handler.framework == Framework::sidekiq) return {.key = prefix + "queue:" + queue, .queue = queue};
  if (handler.framework == Framework::celery) {
    return {.key = prefix + queue + (step > 0 ? "\x06\x16" + std::to_string(step) : ""), .queue = queue, .step = step};
  }
  const std::string key = prefix + "queues:" + queue;
  return {.key = key, .queue = queue, .oldest = ListEnd::left, .notify = key + ":notify"};
}

std::vector<FrameworkList> lists_of(const HandlerConfig& handler) {
  const int steps = handler.framework == Framework::celery ? 10 : 1;
  std::vector<FrameworkList> lists;
  for (const std::string& queue : handler.from) {
    for (int step = 0; step < steps; ++step) lists.push_back(list_of(handler, queue, step));
  }
  return lists;
}

std::vector<FrameworkSet> sets_of(const HandlerConfig& handler) {
  const std::string& prefix = handler.source.prefix;
  if (handler.framework == Framework::sidekiq) return {{prefix + "schedule"}, {prefix + "retry"}};
  std::vector<FrameworkSet> sets;
  if (handler.framework == Framework::celery) return sets;
  for (const std::string& queue : handler.from) {
    // What is due in the second was left by a stock worker that died.
    for (const char* kind : {":delayed", ":reserved"}) sets.push_back({list_of(handler, queue).key + kind, queue});
  }
  return sets;
}

}  // namespace queue
