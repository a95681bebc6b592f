#include "supervisor/worker_process.hpp"

#include <fcntl.h>

#include <csignal>

#include "core/typed_json.hpp"
#include "process/signal.hpp"
#include "process/tree.hpp"

namespace queue {
namespace {

std::vector<std::string> worker_environment(const std::string& lineage) {
  auto variables = own_environment();
  for (const char* name :
       {"NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "QUEUE_HTTP_TOKEN", "QUEUE_HTTP_ADMIN_TOKEN"})
    variables.erase(name);
  variables[std::string(lineage_variable)] = lineage;
  return environment_lines(variables);
}

}  // namespace

WorkerProcess::WorkerProcess(EventLoop& loop, Children& children, int shared_memory, std::string lineage,
                             Listener listener)
    : children_(children),
      lineage_(std::move(lineage)),
      listener_(std::move(listener)),
      lines_(4096, [this](std::string_view line, bool) { listener_.on_message(decode_json<WorkerMessage>(line)); }),
      timer_(loop) {
  PipeEnds socket = socket_to_child();
  OwnedFd for_writing(::fcntl(socket.ours.get(), F_DUPFD_CLOEXEC, 0));
  const OwnedFd nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!for_writing || !nothing) throw LaunchError("there are too many open files", EMFILE);
  // This very program, even if an upgrade has replaced its file.
  const Launch launch{.role = Role::worker,
                      .arguments = {"queue", std::string(worker_argument)},
                      .program = "/proc/self/exe",
                      .environment = worker_environment(lineage_),
                      .descriptors = {nothing.get(), nothing.get(), STDERR_FILENO, socket.theirs.get(), shared_memory}};
  pid_ = children.start(launch, [this](const Exit& exit) {
    exit_ = exit;
    listener_.on_exited();
    timer_.after(0ms, [this] { end_leftovers(); });
  });
  orders_.emplace(loop, std::move(for_writing));
  reports_.emplace(loop, std::move(socket.ours), [this](std::string_view bytes) { lines_.feed(bytes); });
}

void WorkerProcess::send(const Order& order) {
  orders_->buffer().append(encode_json(order)).append("\n");
  orders_->flush();
}

void WorkerProcess::kill() const {
  if (!exit_) signal_process(pid_, SIGKILL);
}

/// The limits of a dead worker's jobs are free only once no process works on them. The supervisor has adopted the
/// worker's children, and ends them before it says that the worker is gone.
void WorkerProcess::end_leftovers() {
  const auto leftovers = [this] {
    auto roots = children_.adopted();
    std::erase_if(roots, [this](int pid) {
      if (::getsid(pid) == pid_) return false;
      const std::string lineage = lineage_of(pid);
      // Only workers raise oom_score_adj, so it tells their descendants from the private store and other children.
      return lineage.empty() ? oom_adjustment_of(pid) <= oom_adjustment_of(::getpid()) : !lineage.starts_with(lineage_);
    });
    return roots;
  };
  if (signal_trees(leftovers, SIGKILL)) return timer_.after(5ms, [this] { end_leftovers(); });
  const auto on_gone = listener_.on_gone;
  on_gone(Exit(exit_.value_or(Exit{})));
}

}  // namespace queue
