#include "process/children.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstring>
#include <utility>

// Orphans need SIGCHLD anyway, so a pidfd for each child would only cost descriptors.
#define BOOST_PROCESS_V2_DISABLE_PIDFD_OPEN
#include <fmt/core.h>
#include <boost/asio/io_context.hpp>
// In 1.81, process_handle.hpp does not compile unless this comes first.
#include <boost/process/v2/error.hpp>

#include <boost/process/v2/process_handle.hpp>

#include "process/tree.hpp"

namespace queue {

std::string Exit::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", status);
  const char* name = ::sigabbrev_np(signal);
  return fmt::format("was killed by signal {}{}", signal, name != nullptr ? fmt::format(" (SIG{})", name) : "");
}

struct Children::Child {
  Child(EventLoop& loop, int pid, std::function<void(const Exit&)> action)
      : handle(loop.context().get_executor(), pid), on_exit(std::move(action)) {}
  ~Child() { handle.terminate_if_running(); }  // which also reaps one that has exited
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  boost::process::v2::process_handle handle;
  std::function<void(const Exit&)> on_exit;
};

Children::Children(EventLoop& loop) : loop_(loop), signals_(loop, {SIGCHLD}, [this](int) { reap(); }) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Children::~Children() = default;

int Children::start(const Launch& what, std::function<void(const Exit&)> on_exit) {
  const int pid = launch(what);
  started_[pid] = std::make_unique<Child>(loop_, pid, std::move(on_exit));
  return pid;
}

std::vector<int> Children::adopted() const {
  auto pids = children_of(::getpid());
  std::erase_if(pids, [&](int pid) { return started_.contains(pid); });
  return pids;
}

void Children::reap() {
  const auto span = [](const timeval& time) { return std::chrono::seconds(time.tv_sec) + Duration(time.tv_usec); };
  for (;;) {
    siginfo_t ended{};
    rusage usage{};
    // Only the raw call gives the usage and leaves the child unreaped.
    if (::syscall(SYS_waitid, P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 || ended.si_pid == 0) return;
    const auto child = started_.extract(ended.si_pid);
    if (child.empty()) {
      ::waitpid(ended.si_pid, nullptr, WNOHANG);
      continue;
    }
    const bool exited = ended.si_code == CLD_EXITED;
    child.mapped()->on_exit({.status = exited ? ended.si_status : 0,
                             .signal = exited ? 0 : ended.si_status,
                             .cpu = span(usage.ru_utime) + span(usage.ru_stime),
                             .peak_resident = 1_KiB * usage.ru_maxrss});
  }
}

}  // namespace queue
