#include "workflow/run_mover.hpp"

#include <csignal>

#include "core/log.hpp"
#include "workflow/advancer.hpp"
#include "workflow/failure_log.hpp"

namespace queue {
namespace {

constexpr Duration time_for_last_moves = 500ms;

struct OutOfTime {};

void log_move(const MadeMove& move) {
  // FailureLog has those.
  if (move.status == "failed") return;
  if (move.status == "running") {
    log::debug("run advanced", {{"run", move.run}, {"workflow", move.workflow}, {"step", move.step}});
  } else {
    log::info("run " + move.status, {{"run", move.run}, {"workflow", move.workflow}, {"step", move.step}});
  }
}

/// After a fault, the next heartbeat wakes the mover for the moves that are left.
void make_all_moves(Client& client, Advancer& advancer, FailureLog& failures) {
  try {
    for (bool is_busy = true; is_busy;) {
      const bool has_moved = advancer.advance() == Advancer::Found::moves;
      is_busy = failures.write_some(client) || has_moved;
    }
  } catch (const StoreError& error) {
    // The supervisor logs an outage, once for the whole pool.
    log::write(error.fault() == StoreFault::broken ? log::Level::error : log::Level::debug, "cannot advance runs",
               {{"error", error.what()}});
  } catch (const std::exception& error) {
    log::error("cannot advance runs", {{"error", error.what()}});
  }
}

}  // namespace

RunMover::~RunMover() {
  if (!client_) return;
  client_->loop().post([this] {
    is_stopping_ = is_woken_ = true;
    give_up_.emplace(client_->loop()).after(time_for_last_moves, [] { throw OutOfTime{}; });
  });
  thread_.join();
}

void RunMover::wake() {
  if (is_woken_.exchange(true)) return;
  if (client_) return client_->loop().post([] {});
  client_ = std::make_unique<Client>(redis_, LinkOptions{.starts_private_store = false});
  client_->stop_repeating();
  thread_ = std::thread([this] { run(); });
}

void RunMover::run() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  Advancer advancer(std::bind_front(&Client::call, client_.get()), log_move);
  FailureLog failures;
  try {
    while (!is_stopping_ || is_woken_) {
      client_->loop().run_until([this] { return is_woken_.load(); });
      is_woken_ = false;
      make_all_moves(*client_, advancer, failures);
    }
  } catch (const OutOfTime&) {
    log::debug("left some runs for the next supervisor to advance");
  }
}

}  // namespace queue
