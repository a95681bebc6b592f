#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <new>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "cli/parser/command_line.hpp"
#include "cli/parser/describe.hpp"
#include "migration/format_1.hpp"
#include "process/init.hpp"
#include "redis/embedded/private_store.hpp"
#include "store/library.hpp"
#include "worker/worker.hpp"

namespace queue {
namespace {

/// In the order of the help.
std::vector<Command> all_commands() {
  return {
      init_command(),
      check_command(),
      run_command(),
      work_command(),
      restart_command(),
      eject_command(),
      push_command(),
      progress_command(),
      status_command(),
      job_command(),
      jobs_command(),
      why_command(),
      retry_command(),
      cancel_command(),
      purge_command(),
      pause_command(),
      resume_command(),
      limit_command(),
      workflow_start_command(),
      workflow_status_command(),
      workflow_list_command(),
      workflow_signal_command(),
      workflow_cancel_command(),
      workflow_retry_command(),
      workflow_purge_command(),
      workflow_graph_command(),
      schedule_list_command(),
      schedule_next_command(),
      schedule_run_command(),
      schedule_set_command(),
      schedule_remove_command(),
      probe_command(),
      sizing_command(),
      sizing_calc_command(),
      doctor_command(),
      dashboard_command(),
  };
}

/// Keeps a socket from getting the number of a closed standard stream. /dev/null is opened in the wrong direction, so
/// that using the stream still fails.
void hold_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// Prints the man page or a completion script, for `cmake --install`.
int describe_commands(std::string_view form) {
  const auto describe = form == "man"    ? man_page
                        : form == "bash" ? bash_completion
                        : form == "zsh"  ? zsh_completion
                                         : throw InputError("--describe takes man, bash or zsh");
  print(describe(all_commands()));
  return static_cast<int>(ExitStatus::done);
}

int run_program(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words.front() == "--keep-store") return keep_private_store(argc, argv);
  set_store_migration(migration_from_format_1());
  if (!words.empty() && words.front() == "--worker") return run_worker();
  if (words.size() == 2 && words.front() == "--describe") return describe_commands(words.back());
  const InitDuties duties;
  return static_cast<int>(run_command_line(all_commands(), std::move(words)));
}

}  // namespace
}  // namespace queue

int main(int argc, char** argv) {
  using namespace queue;
  hold_closed_streams();
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return run_program(argc, argv);
  } catch (const OutputError& error) {
    if (error.reader_left()) return 128 + SIGPIPE;
    tell(error.what());
  } catch (const Error& error) {
    tell(error.what());
    return static_cast<int>(error.status());
  } catch (const std::bad_alloc&) {
    write_stderr("queue: out of memory\n");
  } catch (const std::exception& error) {
    tell(error.what());
  }
  return static_cast<int>(ExitStatus::failed);
}
