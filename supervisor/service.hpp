// Tells whoever runs the supervisor as a service how it is doing: systemd, or a container's health check.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "fleet/report.hpp"
#include "process/event_loop.hpp"

namespace queue {

namespace log {
class LineWriter;
}

/// The line that `systemctl status` shows.
[[nodiscard]] std::string service_status(const SupervisorReport& report, bool store_answers, bool awaits_upgrade);

/// Does nothing unless $NOTIFY_SOCKET or $QUEUE_HEARTBEAT_FILE is set. Its signs of life come from the event loop, so
/// they stop when that does.
class Service {
 public:
  Service(EventLoop& loop, std::function<std::string()> status);
  ~Service();
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  /// Tells systemd that the start or a reload is over. After a few seconds that is sent without this call: a store that
  /// is down or loading must not fail a unit that would have waited for it.
  void ready();
  void reloading();
  void stopping(Duration at_most);

 private:
  void tick();
  /// `state` is sd_notify assignments with tabs between them, such as "READY=1\tSTATUS=idle".
  void notify(const std::string& state);

  std::function<std::string()> status_;
  std::string last_status_;
  std::string heartbeat_file_;
  std::optional<Duration> watchdog_;
  std::optional<Instant> unready_since_ = Clock::now();
  std::optional<Instant> stops_by_;
  std::unique_ptr<log::LineWriter> sender_;  ///< because sd_notify blocks while systemd is busy
  Timer tick_;
};

}  // namespace queue
