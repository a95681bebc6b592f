// Logs the runs that have failed. Any call can fail a run, so the store keeps a notice until a supervisor has logged
// it.
#pragma once

#include <cstdint>
#include <string>

#include "core/typed_json.hpp"
#include "store/client.hpp"

namespace queue {

/// workflow/lua/failure_log.lua writes these.
struct FailureNotice {
  std::string run;
  std::int64_t version = 0;  ///< tells apart the failures of a run that is retried
  std::string workflow;
  std::string step;
  std::string cause;
  std::string error;  ///< it quotes nothing of a state, an output, a signal or a job's error
};
BOOST_DESCRIBE_STRUCT(FailureNotice, (), (run, version, workflow, step, cause, error))

class FailureLog {
 public:
  /// Logs some notices, and returns whether there were any. Throws StoreError.
  bool write_some(Client& client);

 private:
  void confirm(Client& client);

  Parts logged_;  ///< that the store has yet to hear of
};

}  // namespace queue
