// From the words that were typed to a command's run, or to its help.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "cli/parser/command.hpp"

namespace queue {

inline constexpr std::array global_flags{
    Flag{"--config", "FILE", "The config; else $QUEUE_CONFIG, ./queue.toml or /etc/queue/queue.toml"},
    Flag{"--redis", "URL", "The store; else $QUEUE_REDIS_URL, redis.url or the private store"},
    Flag{"--namespace", "NAME", "The prefix of its keys; else $QUEUE_NAMESPACE or redis.namespace"},
    Flag{"--json", "", "Report in JSON"},
    Flag{"--version", "", "Show the version"},
    Flag{"--help", "", "Show this help"},
};

/// `words` are those after the program's name. Throws InputError for bad usage.
[[nodiscard]] ExitStatus run_command_line(const std::vector<Command>& commands, std::vector<std::string> words);

}  // namespace queue
