// `queue push --jsonl`, and what a single push shares with it.
#pragma once

#include <string>
#include <string_view>

#include "cli/parser/command.hpp"
#include "jobs/new_job.hpp"

namespace queue {

[[nodiscard]] ExitStatus push_lines(const Arguments& arguments, const PushOptions& defaults);

[[nodiscard]] std::string id_line(const std::string& id, bool is_duplicate, bool json);

/// Only a hint, since another supervisor may have the handler.
void hint_if_unknown(const Config& config, std::string_view handler);

}  // namespace queue
