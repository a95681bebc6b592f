#include "workflow/failure_log.hpp"

#include "core/log.hpp"

namespace queue {

bool FailureLog::write_some(Client& client) {
  // A tree of thousands fails at once, and must not overflow the log's buffer.
  if (!logged_.empty() && log::congested()) client.rest(20ms);
  logged_ = client.call("run_failures", logged_);
  for (const std::string& text : logged_) {
    const auto notice = decode_json<FailureNotice>(text);
    log::warn("run failed", {{"run", notice.run},
                             {"workflow", notice.workflow},
                             {"step", notice.step},
                             {"cause", notice.cause},
                             {"error", notice.error}});
  }
  return !logged_.empty();
}

}  // namespace queue
