#include "jobs/status.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands/commands.hpp"
#include "cli/commands/schedule/text.hpp"
#include "cli/output/output.hpp"
#include "cli/output/status_text.hpp"
#include "cli/session.hpp"
#include "core/text.hpp"
#include "schedules/schedules.hpp"

namespace queue {
namespace {

constexpr Duration watch_interval = 1s;

/// Draws over the last frame, without flicker. What does not fit is cut, since wrapping would scroll the top away.
std::string terminal_frame(std::string_view text) {
  winsize size{};
  const std::size_t rows = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 2 ? size.ws_row : 24;
  const auto lines = split(text.substr(0, text.size() - 1), '\n');
  const auto shown = lines.size() < rows ? lines.size() : rows - 2;
  std::string frame = "\x1b[H\x1b[?7l";
  for (std::size_t at = 0; at < shown; ++at) frame += fmt::format("{}\x1b[K\n", lines[at]);
  if (shown < lines.size()) frame += fmt::format("... and {} more lines\x1b[K\n", lines.size() - shown);
  return frame + "\x1b[?7h\x1b[J";
}

std::string shown_status(Client& client, const std::optional<std::string>& group, bool json) {
  const auto status = fleet_status(client, group);
  const auto schedules = schedules_status(client);
  if (json) return to_json(status).add("schedules", to_json(schedules)).line();
  // Counting the waiting jobs takes a call for each queue, which a fleet that never lacked memory is spared.
  const auto deferred = status.deferrals.find(name_of(WaitReason::memory));
  const bool has_lacked_memory = deferred != status.deferrals.end() && deferred->second > 0;
  return status_text(status,
                     has_lacked_memory ? count_waiting_jobs(client, status.queues) : std::vector<WaitingJobs>{}) +
         schedules_status_text(schedules);
}

/// Goes on through an outage, until INT or TERM.
void watch_status(Client& client, const std::optional<std::string>& group, bool json) {
  client.stop_repeating();
  bool stopped = false;
  const Signals signals(client.loop(), {SIGINT, SIGTERM}, [&](int) { stopped = true; });
  const bool redraws = stdout_is_terminal() && !json;
  for (bool was_reachable = true; !stopped;) {
    try {
      client.catch_up();
      const std::string shown = shown_status(client, group, json);
      print(json ? shown : redraws ? terminal_frame(shown) : shown + '\n');
      was_reachable = true;
    } catch (const StoreError& error) {
      if (error.fault() != StoreFault::unreachable) throw;
      if (std::exchange(was_reachable, false)) tell(fmt::format("{}; trying again", error.what()));
    }
    Timer pause(client.loop());
    pause.after(watch_interval, [] {});
    client.loop().run_until([&] { return stopped || !pause.pending(); });
  }
}

ExitStatus run_status(const Arguments& arguments) {
  const auto group = arguments.name("--group");
  CommandSession session(arguments);
  if (arguments.has("--watch")) {
    watch_status(session.client, group, arguments.json());
  } else {
    print(shown_status(session.client, group, arguments.json()));
  }
  return ExitStatus::done;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show queues, groups, budgets in use, handlers and supervisors",
          .flags = {{"--watch", "", "Refresh every second, until Ctrl-C"},
                    {"--group", "G", "Show this group in place of the 100 busiest"}},
          .examples = {"queue status --watch", "queue status --group tenant:acme --json"},
          .run = run_status};
}

}  // namespace queue
