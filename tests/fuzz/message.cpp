// A framework's message, and a command as PHP serialises it.
#include "core/input_limits.hpp"
#include "frameworks/messages/php_value.hpp"
#include "frameworks/routing.hpp"
#include "tests/fuzz/fuzz.hpp"

void queue::fuzz(std::string_view input) {
  for (const Framework framework : {Framework::sidekiq, Framework::celery, Framework::laravel}) {
    HandlerConfig handler;
    handler.framework = framework;
    handler.jobs["*"].group =
        framework == Framework::laravel ? "{data.a}{data.b.0.id}" : "{args.0}{args.1.id}{kwargs.a}";
    const Routing routing = route_message(handler, input);
    if (routing.options.queue) check_name("queue", *routing.options.queue);
    insist(routing.fault.has_value() == routing.job_class.empty());
    if (routing.fault) continue;
    check_name("class", routing.job_class);
    check_name("group", routing.options.group.value());
    insist(!routing.options.group->ends_with('*'));
  }
  const PhpValue command(input);
  for (const PhpValue& value : {command.child("a"), command.child("b").child("0").child("id")}) {
    insist(value.text().value_or("").size() <= input.size());
  }
}
