// Every command. Each is defined in the file of its name or family, and listed in main.cpp.
#pragma once

#include "cli/parser/command.hpp"

namespace queue {

[[nodiscard]] Command init_command();
[[nodiscard]] Command check_command();
[[nodiscard]] Command work_command();
[[nodiscard]] Command push_command();
[[nodiscard]] Command run_command();
[[nodiscard]] Command progress_command();
[[nodiscard]] Command restart_command();
[[nodiscard]] Command eject_command();
[[nodiscard]] Command status_command();
[[nodiscard]] Command job_command();
[[nodiscard]] Command jobs_command();
[[nodiscard]] Command why_command();
[[nodiscard]] Command retry_command();
[[nodiscard]] Command cancel_command();
[[nodiscard]] Command purge_command();
[[nodiscard]] Command pause_command();
[[nodiscard]] Command resume_command();
[[nodiscard]] Command limit_command();
[[nodiscard]] Command workflow_start_command();
[[nodiscard]] Command workflow_status_command();
[[nodiscard]] Command workflow_list_command();
[[nodiscard]] Command workflow_signal_command();
[[nodiscard]] Command workflow_cancel_command();
[[nodiscard]] Command workflow_retry_command();
[[nodiscard]] Command workflow_purge_command();
[[nodiscard]] Command workflow_graph_command();
[[nodiscard]] Command schedule_list_command();
[[nodiscard]] Command schedule_next_command();
[[nodiscard]] Command schedule_run_command();
[[nodiscard]] Command schedule_set_command();
[[nodiscard]] Command schedule_remove_command();
[[nodiscard]] Command probe_command();
[[nodiscard]] Command sizing_command();
[[nodiscard]] Command sizing_calc_command();
[[nodiscard]] Command doctor_command();
[[nodiscard]] Command dashboard_command();

}  // namespace queue
