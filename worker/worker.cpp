#include "worker/worker.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>

#include "core/text.hpp"
#include "core/typed_json.hpp"
#include "process/run_machine.hpp"
#include "process/tree.hpp"
#include "worker/progress_writer.hpp"
#include "worker/standby.hpp"
#include "worker/store_session.hpp"
#include "worker/worker_machine.hpp"

namespace queue {
namespace {

int own_number() {
  const std::string lineage = own_environment()[std::string(lineage_variable)];
  return std::stoi(std::string(split(lineage, '/').at(1)));
}

/// The I/O of WorkerMachine: the supervisor's socket, signals, the clock, and the handlers' processes.
class Worker final : WorkerMachine::Actions {
 public:
  Worker() { ::fcntl(worker_socket, F_SETFL, O_NONBLOCK); }

  void run() {
    run_machine(loop_, machine_, [this] { advance(); });
    executor_.stop_all(Stop::shutdown, 0s);
    signal_descendants(SIGKILL);
  }

 private:
  void advance() {
    const Instant lease_ends = shared_memory_.pool_status().lease_ends;
    machine_.advance(lease_ends, Clock::now());
  }

  void look_again() {
    machine_.on_work_possible();
    advance();
  }

  /// Once for all the outcomes of one read.
  void advance_soon() {
    if (std::exchange(advance_posted_, true)) return;
    loop_.post([this] {
      advance_posted_ = false;
      advance();
    });
  }

  void obey(const Order& order) {
    if (order.kind == OrderKind::setup) {
      configure(parse_setup(order.subject));
    } else {
      machine_.on_order(order);
    }
    advance();
  }

  void configure(Setup setup) {
    setup_ = std::move(setup);
    executor_.configure(setup_);
    if (!claimer_) {
      log::start(setup_.log_level, setup_.log_format);
      claimer_.emplace(loop_, executor_, shared_memory_, setup_, [this] { look_again(); });
      session_.connect(setup_.config->redis);
      progress_.emplace(loop_, session_.link(), setup_.supervisor, number_);
      executor_.on_progress([this](const Job& job, std::string json) { progress_->note(job.id, std::move(json)); });
    }
    claimer_->configure();
    standby_.configure(setup_);
    machine_.on_setup(setup_.supervisor, number_, setup_.config->redis.lease);
  }

  void send(const WorkerMessage& message) override {
    messages_.buffer().append(encode_json(message)).append("\n");
    messages_.flush();
  }

  [[nodiscard]] std::vector<std::string> running_ids() const override {
    std::vector<std::string> ids;
    for (const Job* job : executor_.jobs()) ids.push_back(job->id);
    return ids;
  }

  [[nodiscard]] std::optional<int> free_slots(const std::string& handler) const override {
    const auto found = executor_.handlers().find(handler);
    if (found == executor_.handlers().end()) return std::nullopt;
    return executor_.free_slots(*found->second);
  }

  [[nodiscard]] bool start(Job& job, Instant now) override {
    const bool has_started = executor_.start(job, executor_.handlers().at(job.batch->handler), now);
    if (!has_started) claimer_->note_refused(job);
    return has_started;
  }

  [[nodiscard]] int running() const override { return executor_.running(); }
  [[nodiscard]] SlotKinds full_slots() const override { return executor_.full_slots(); }
  [[nodiscard]] bool is_booting() const override { return executor_.is_booting(); }
  [[nodiscard]] bool has_processes() const override { return !executor_.is_empty(); }
  void flush(bool more_coming) override { executor_.flush(more_coming); }
  void stop_job(const std::string& id, Stop why) override { executor_.stop_job(id, why); }
  void stop_all(Stop why, Duration grace) override { executor_.stop_all(why, grace); }
  void stop_limited(Duration grace) override { executor_.stop_limited(grace); }
  void expect_shutdown() override { executor_.expect_shutdown(); }
  void retire_all() override { executor_.retire_all(); }

  [[nodiscard]] bool can_take_jobs() const override { return claimer_->can_take_jobs(); }
  [[nodiscard]] bool has_free_slot() const override { return claimer_->has_free_slot(); }
  void stop_taking_ahead() override { claimer_->stop_taking_ahead(); }
  [[nodiscard]] ClaimRequest compose_claim() override { return claimer_->request(); }
  [[nodiscard]] Claimer::Result take_answer(const ClaimAnswer& answer, const std::vector<Job>& jobs) override {
    return claimer_->take_answer(answer, jobs);
  }

  EventLoop loop_;
  int number_ = own_number();
  SharedMemory shared_memory_{OwnedFd(worker_shared_memory)};
  Setup setup_;
  Executor executor_{loop_, shared_memory_, number_,
                     [this](const std::string& id, Outcome outcome) {
                       progress_->forget(id);
                       machine_.on_outcome(id, std::move(outcome));
                     },
                     [this] { advance_soon(); }};
  std::optional<Claimer> claimer_;  ///< from the first setup on
  Standby standby_{loop_, executor_, shared_memory_, [this] { look_again(); }};
  StoreSession session_{loop_, shared_memory_.pool_status(),
                        [this](const Restart& restart) { executor_.restart(restart); }, [this] { advance(); }};
  std::optional<ProgressWriter> progress_;  ///< from the first setup on
  WorkerMachine machine_{*this, session_.machine()};
  bool advance_posted_ = false;

  LineSplitter order_lines_{SIZE_MAX - 1, [this](std::string_view line, bool) { obey(decode_json<Order>(line)); }};
  PipeReader orders_{loop_, OwnedFd(worker_socket), [this](std::string_view bytes) { order_lines_.feed(bytes); },
                     [this] {
                       machine_.on_orphaned(Clock::now());
                       advance();
                     }};
  PipeWriter messages_{loop_, OwnedFd(::fcntl(worker_socket, F_DUPFD_CLOEXEC, 0))};
  // SIGHUP is for the supervisor, which sends a new setup.
  Signals signals_{loop_, {SIGTERM, SIGINT, SIGHUP}, [this](int number) {
                     if (number != SIGHUP) machine_.on_signal();
                     advance();
                   }};
};

/// Handlers inherit the adjustment and are larger, so the kernel takes one before the supervisor or the private store.
void volunteer_for_the_oom_killer() {
  constexpr std::string_view highest = "1000";
  const OwnedFd file(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  if (::write(file.get(), highest.data(), highest.size()) < 0) log::debug("cannot set oom_score_adj");
}

/// By itself glibc raises these thresholds to the largest block that was freed, and then keeps twice that for good.
void return_large_buffers_at_once() {
  ::mallopt(M_MMAP_THRESHOLD, 2 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

}  // namespace

int run_worker() {
  ::prctl(PR_SET_NAME, "queue-worker");
  volunteer_for_the_oom_killer();
  return_large_buffers_at_once();
  Worker().run();
  log::finish();
  return 0;
}

}  // namespace queue
