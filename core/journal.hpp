// Log events as entries of systemd's journal, with a field for each value.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/log.hpp"

namespace queue::log {

/// Whether stderr leads to a journal that this process can also reach directly.
[[nodiscard]] bool stderr_is_journal();

/// One line of `NAME=value` between tabs, so that it can wait in a LineWriter. `shown` is what journalctl prints; the
/// message and the field `job` become QUEUE_EVENT and QUEUE_JOB.
[[nodiscard]] std::string journal_entry(Level level, std::string_view shown, std::string_view message,
                                        std::span<const Field> fields);

/// Blocks while the journal is busy.
void send_to_journal(std::string_view entries);

}  // namespace queue::log
