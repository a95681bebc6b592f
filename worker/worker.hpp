// A worker process: claims jobs, runs them and reports their outcomes, as its supervisor orders.
#pragma once

namespace queue {

/// The `main` of `queue --worker`; see worker/protocol.hpp.
int run_worker();

}  // namespace queue
