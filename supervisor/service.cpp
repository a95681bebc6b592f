#include "supervisor/service.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "core/line_writer.hpp"
#include "core/owned_fd.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr Duration service_tick = 1s;
constexpr Duration longest_unready = 5s;
/// For the last log lines and the private store's exit.
constexpr Duration time_to_exit = 10s;

void send_notifications(std::string_view lines) {
  for (const std::string_view line : split(trimmed(lines), '\n')) {
    std::string state(line);
    std::ranges::replace(state, '\t', '\n');
    ::sd_notify(0, state.c_str());
  }
}

void touch_file(const std::string& path) {
  const OwnedFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
  if (file) ::futimens(file.get(), nullptr);
}

}  // namespace

std::string service_status(const SupervisorReport& report, bool store_answers, bool awaits_upgrade) {
  if (awaits_upgrade) return "Waiting for the last pool of an earlier release to stop";
  int running = 0;
  for (const WorkerReport& worker : report.workers) running += worker.running;
  std::string status = fmt::format("{} {} running", running, running == 1 ? "job" : "jobs");
  if (report.draining) {
    status = "Draining: " + status;
  } else if (report.max_workers > 0) {
    status += fmt::format(", {} of {} workers ({})", report.workers.size(), report.max_workers, report.constraint);
  }
  return store_answers ? status : "Waiting for the store; " + status;
}

Service::Service(EventLoop& loop, std::function<std::string()> status) : status_(std::move(status)), tick_(loop) {
  if (const char* path = std::getenv("QUEUE_HEARTBEAT_FILE")) heartbeat_file_ = path;
  if (std::getenv("NOTIFY_SOCKET") != nullptr) {
    sender_ = std::make_unique<log::LineWriter>(send_notifications, [](std::size_t) {});
    if (std::uint64_t span = 0; ::sd_watchdog_enabled(0, &span) > 0) watchdog_ = Duration(span);
  }
  if (sender_ || !heartbeat_file_.empty()) tick_.after(0s, [this] { tick(); });
}

// Destroying a sender that is stuck would wait for ever, so it is left to the end of the process.
Service::~Service() {
  static log::LineWriter* const last = sender_.release();
  if (last != nullptr) last->drain();
}

void Service::ready() {
  if (!sender_ || stops_by_ || !std::exchange(unready_since_, std::nullopt)) return;
  last_status_ = status_();
  notify("READY=1\tSTATUS=" + last_status_);
}

void Service::reloading() {
  unready_since_ = Clock::now();
  notify(fmt::format("RELOADING=1\tMONOTONIC_USEC={}", elapsed(Instant{}, Clock::now()).count()));
}

void Service::stopping(Duration at_most) {
  stops_by_ = Clock::now() + at_most;
  notify(fmt::format("STOPPING=1\tEXTEND_TIMEOUT_USEC={}", (at_most + time_to_exit).count()));
  if (tick_.pending()) tick_.after(0s, [this] { tick(); });
}

void Service::tick() {
  tick_.after(watchdog_ ? std::min(service_tick, *watchdog_ / 3) : service_tick, [this] { tick(); });
  if (!heartbeat_file_.empty()) touch_file(heartbeat_file_);
  if (!sender_) return;
  if (watchdog_) notify("WATCHDOG=1");
  if (unready_since_ && Clock::now() - *unready_since_ >= longest_unready) ready();
  // A `systemctl stop` in the middle of a drain may have set the timeout afresh.
  if (stops_by_ && Clock::now() < *stops_by_) {
    notify(fmt::format("EXTEND_TIMEOUT_USEC={}", (elapsed(Clock::now(), *stops_by_) + time_to_exit).count()));
  }
  if (std::string status = status_(); status != last_status_) {
    last_status_ = std::move(status);
    notify("STATUS=" + last_status_);
  }
}

void Service::notify(const std::string& state) {
  if (sender_) sender_->add(state + '\n', true);
}

}  // namespace queue
