#include "worker/setup.hpp"

#include "config/load.hpp"
#include "config/release.hpp"
#include "core/typed_json.hpp"

namespace queue {

BOOST_DESCRIBE_STRUCT(QueueWeight, (), (name, weight))

namespace {

/// Paths and variables are bytes, which JSON text would not carry whole.
using RawBytes = std::vector<int>;

/// The config's text, and what the supervisor has laid over it: flags, variables, and a [redis] that no reload changes.
struct SetupMessage {
  std::string supervisor;
  std::string text;
  std::string policy;
  RawBytes path;
  std::vector<RawBytes> strings;  ///< in the order of `each_laid_over_string`
  std::int64_t lease_us = 0;
  std::int64_t shutdown_grace_us = 0;
  ByName<std::size_t> handler_indexes;
  std::vector<QueueWeight> queues;
  int log_level = 0;
  int log_format = 0;
  bool stands_by = false;
};
BOOST_DESCRIBE_STRUCT(SetupMessage, (),
                      (supervisor, text, policy, path, strings, lease_us, shutdown_grace_us, handler_indexes, queues,
                       log_level, log_format, stands_by))

void each_laid_over_string(auto& config, auto visit) {
  auto& redis = config.redis;
  auto& tls = redis.tls;
  for (auto* each : {&redis.url, &redis.name_space, &redis.state_dir, &tls.ca, &tls.cert, &tls.key, &tls.server_name}) {
    visit(*each);
  }
  for (auto& handler : config.handlers) {
    for (auto& variable : handler.second.env) visit(variable.second);
  }
}

}  // namespace

std::string setup_text(const Setup& setup) {
  const Config& config = *setup.config;
  SetupMessage message{.supervisor = setup.supervisor,
                       .text = config.text,
                       .policy = setup.policy,
                       .path = RawBytes(config.path.begin(), config.path.end()),
                       .lease_us = config.redis.lease.count(),
                       .shutdown_grace_us = config.pool.shutdown_grace.count(),
                       .handler_indexes = setup.handler_indexes,
                       .queues = setup.queues,
                       .log_level = static_cast<int>(setup.log_level),
                       .log_format = static_cast<int>(setup.log_format),
                       .stands_by = setup.stands_by};
  each_laid_over_string(config,
                        [&](const std::string& each) { message.strings.emplace_back(each.begin(), each.end()); });
  return encode_json(message);
}

Setup parse_setup(std::string_view text) {
  const auto message = decode_json<SetupMessage>(text);
  const auto string_of = [](const RawBytes& bytes) { return std::string(bytes.begin(), bytes.end()); };
  Config config = parse_config(message.text, string_of(message.path));
  std::size_t next = 0;
  each_laid_over_string(config, [&](std::string& each) { each = string_of(message.strings.at(next++)); });
  config.redis.lease = Duration(message.lease_us);
  config.pool.shutdown_grace = Duration(message.shutdown_grace_us);
  const std::string release = release_of(config.path);
  for (auto& handler : config.handlers) handler.second.release = release;
  return {.supervisor = message.supervisor,
          .config = std::make_shared<const Config>(std::move(config)),
          .policy = message.policy,
          .handler_indexes = message.handler_indexes,
          .queues = message.queues,
          .log_level = static_cast<log::Level>(message.log_level),
          .log_format = static_cast<log::Format>(message.log_format),
          .stands_by = message.stands_by};
}

}  // namespace queue
