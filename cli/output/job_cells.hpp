// How the commands that show jobs show them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cli/output/table.hpp"
#include "cli/parser/command.hpp"

namespace queue {

inline constexpr Operand job_id_operand{"ID", "As printed by queue push"};

[[nodiscard]] Tone tone_of_state(std::string_view state);
[[nodiscard]] inline TableCell state_cell(std::string_view state) { return {state, tone_of_state(state)}; }

/// A job's class, which for a discard says that it is one.
[[nodiscard]] std::string class_text(const std::string& job_class, bool is_discard);

/// In local time.
[[nodiscard]] TableCell time_cell(std::int64_t unix_ms);

}  // namespace queue
