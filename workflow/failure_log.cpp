#include "workflow/failure_log.hpp"

#include "core/log.hpp"

namespace queue {

bool FailureLog::write_some(Client& client) {
  confirm(client);
  logged_ = client.call("run_failures");
  if (logged_.empty()) return false;
  for (const std::string& text : logged_) {
    const auto notice = decode_json<FailureNotice>(text);
    log::warn("run failed", {{"run", notice.run},
                             {"workflow", notice.workflow},
                             {"step", notice.step},
                             {"cause", notice.cause},
                             {"error", notice.error}});
  }
  // A shutdown or a fault in between would have another supervisor log these again, so nothing may come first.
  confirm(client);
  // A tree of thousands fails at once, and must not overflow the log's buffer.
  if (log::congested()) client.rest(20ms);
  return true;
}

void FailureLog::confirm(Client& client) {
  if (logged_.empty()) return;
  client.call("run_failures_logged", logged_);
  logged_.clear();
}

}  // namespace queue
