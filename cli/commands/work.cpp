#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/settings.hpp"
#include "config/variables.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"
#include "frameworks/intake.hpp"
#include "process/launch.hpp"
#include "redis/embedded/store_address.hpp"
#include "supervisor/supervisor.hpp"

namespace queue {
namespace {

constexpr std::int64_t heaviest_queue = 1'000'000;

std::vector<QueueWeight> queues_in(std::string_view list) {
  std::vector<QueueWeight> queues;
  for (const auto part : split(list, ',')) {
    const auto equals = part.rfind('=');
    QueueWeight queue{std::string(trimmed(part.substr(0, equals)))};
    check_name("a name in --queue", queue.name);
    if (equals != std::string_view::npos) {
      const auto what = fmt::format("the weight of {} in --queue", excerpt(queue.name));
      queue.weight = static_cast<int>(parse_integer(what, trimmed(part.substr(equals + 1)), 1, heaviest_queue));
    }
    if (std::ranges::find(queues, queue.name, &QueueWeight::name) != queues.end()) {
      throw InputError(fmt::format("--queue names {} twice", excerpt(queue.name)));
    }
    queues.push_back(std::move(queue));
  }
  if (std::ranges::any_of(queues, [](const QueueWeight& queue) { return queue.weight > 0; })) {
    for (auto& queue : queues) queue.weight = std::max(queue.weight, 1);
  }
  return queues;
}

/// A flag wins over the file, so the file's other bound gives way to it.
void apply_pool_flags(PoolConfig& pool, const Arguments& arguments) {
  const auto count = [&](std::string_view flag, int lowest) -> std::optional<int> {
    const auto given = arguments.has("--workers") ? arguments.integer("--workers", 1, max_count)
                                                  : arguments.integer(flag, lowest, max_count);
    return given ? std::optional(static_cast<int>(*given)) : std::nullopt;
  };
  const auto min = count("--min-workers", 0);
  const auto max = count("--max-workers", 1);
  if (min && max && *min > *max) {
    throw InputError(fmt::format("--min-workers {} is above --max-workers {}", *min, *max));
  }
  if (min) {
    pool.min_workers = min;
    if (pool.max_workers) pool.max_workers = std::max(pool.max_workers, min);
  }
  if (max) {
    pool.max_workers = max;
    pool.min_workers = std::min(pool.min_workers.value_or(1), *max);
  }
  pool.shutdown_grace = arguments.duration("--shutdown-grace").value_or(pool.shutdown_grace);
}

log::Level level_in(const Arguments& arguments) {
  const std::string level = arguments.choice("--log-level", {"debug", "info", "warn", "error"}).value_or("info");
  return level == "debug"  ? log::Level::debug
         : level == "info" ? log::Level::info
         : level == "warn" ? log::Level::warn
                           : log::Level::error;
}

std::optional<ListenAddress> listen_address_in(const Arguments& arguments) {
  const auto text = arguments.text("--listen");
  if (!text) return std::nullopt;
  return naming("--listen", [&] { return parse_listen_address(*text); });
}

/// Reports the unset variables of all handlers together.
void expand_handlers(Config& config, const ByName<std::string>& variables) {
  std::string errors;
  for (auto& [name, handler] : config.handlers) {
    try {
      handler.env = expand_env(handler, variables);
    } catch (const InputError& error) {
      errors.append(errors.empty() ? "" : "\n").append(error.what());
    }
  }
  if (!errors.empty()) throw InputError(errors);
}

/// A pool's config, at its start and at each reload.
class PoolConfigSource {
 public:
  explicit PoolConfigSource(const Arguments& arguments) : arguments_(arguments) {}

  Config first() {
    Config config = selected_config_with_store(arguments_);
    if (config.path.empty()) {
      throw InputError(
          "there is no config, and only a config can name handlers\nRun `queue init`, or give --config FILE.");
    }
    refuse_new_store_in_release(config);
    path_ = config.path;
    ::setenv("QUEUE_CONFIG", path_.c_str(), 1);  // for handlers
    variables_ = own_environment();
    return completed(std::move(config), true);
  }

  [[nodiscard]] Config again() const { return completed(selected_config_at(path_, arguments_), false); }

 private:
  [[nodiscard]] Config completed(Config config, bool makes_state_dir) const {
    apply_pool_flags(config.pool, arguments_);
    expand_handlers(config, variables_);
    if (config.redis.url.empty()) config.redis.state_dir = resolve_state_dir(config.redis.state_dir, makes_state_dir);
    check_sources(config);
    return config;
  }

  const Arguments& arguments_;
  std::string path_;
  ByName<std::string> variables_;  ///< as at the start: the supervisor later unsets those that are for itself
};

ExitStatus run_work(const Arguments& arguments) {
  arguments.refuse_together("--workers", "--min-workers");
  arguments.refuse_together("--workers", "--max-workers");
  PoolConfigSource source(arguments);
  const WorkOptions options{.load_config = [&] { return source.again(); },
                            .queues = arguments.has("--queue") ? queues_in(arguments.text("--queue").value_or(""))
                                                               : std::vector<QueueWeight>{},
                            .once = arguments.has("--once"),
                            .max_time = arguments.duration("--max-time"),
                            .listen = listen_address_in(arguments),
                            .watch_config = arguments.has("--watch-config"),
                            .log_level = level_in(arguments),
                            .log_format = arguments.choice("--log-format", {"text", "json"}) == "json"
                                              ? log::Format::json
                                              : log::Format::text};
  Config config = source.first();

  log::start(options.log_level, options.log_format);
  ExitStatus status = ExitStatus::done;
  try {
    supervise(std::move(config), options);
  } catch (const Error& error) {
    log::error("cannot go on", {{"error", error.what()}});
    status = error.status();
  }
  log::finish();
  return status;
}

}  // namespace

Command work_command() {
  return {
      .name = "work",
      .summary = "Run the pool of workers",
      .flags = {{"--min-workers", "N", "Keep at least so many workers; 0 scales to zero"},
                {"--max-workers", "N", "Start at most so many"},
                {"--workers", "N", "Keep exactly so many"},
                {"--queue", "LIST", "a,b in strict order, or a=3,b=1 by weight; else all queues in turn"},
                {"--once", "", "Exit when nothing is left that this pool could start"},
                {"--max-time", "D", "Start no job that would overrun D, and stop at D"},
                {"--shutdown-grace", "D", "How long running jobs get after TERM"},
                {"--listen", "ADDRESS", "Serve metrics, probes and the dashboard: 9090 on loopback, :9090 everywhere"},
                {"--watch-config", "", "Reload when the config file changes, as on HUP"},
                {"--log-level", "LEVEL", "debug, info, warn or error"},
                {"--log-format", "FORMAT", "text or json"}},
      .examples = {"queue work", "queue work --min-workers 0 --max-workers 8 --watch-config",
                   "queue work --queue urgent=3,bulk=1", "queue work --once --max-time 50m"},
      .run = run_work};
}

}  // namespace queue
