// The keeper: runs the private store's redis-server as the folder's owner, and stops it when nobody uses it.
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <span>
#include <system_error>
#include <vector>

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/units.hpp"
#include "process/signal.hpp"
#include "redis/embedded/private_store.hpp"
#include "redis/embedded/store_upkeep.hpp"

namespace queue {
namespace {

constexpr Duration keeper_linger = 5s;
constexpr Duration keeper_stop_grace = 2s;
constexpr Duration keeper_tick = 500ms;
constexpr Bytes largest_server_log = 1_MiB;
constexpr int server_not_run = 127;

void check_keeper_call(bool succeeded, const char* action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), action);
}

void report_to_starter(std::string_view text) {
  // The starter is usually long gone, and then there is nobody to tell.
  [[maybe_unused]] const ssize_t written = ::write(STDOUT_FILENO, text.data(), text.size());
}

bool was_handed_the_server_lock() {
  struct stat handed {};
  struct stat named {};
  return ::fstat(STDIN_FILENO, &handed) == 0 && ::lstat(store_file::server_lock, &named) == 0 &&
         handed.st_dev == named.st_dev && handed.st_ino == named.st_ino;
}

void become_folder_owner() {
  struct stat folder {};
  check_keeper_call(::stat(".", &folder) == 0, "cannot read its folder");
  if (folder.st_uid != ::geteuid()) {
    const gid_t group = login_group_of(folder.st_uid);
    check_keeper_call(::setgroups(0, nullptr) == 0 && ::setgid(group) == 0 && ::setuid(folder.st_uid) == 0,
                      "cannot become the owner of its folder");
  }
  ::umask(S_IRWXG | S_IRWXO);
  ::chmod(".", S_IRWXU);
}

// The temporary file of a killed rewrite could otherwise keep a disk full for ever.
void remove_abandoned_rewrites() {
  glob_t found{};
  if (::glob("temp-rewriteaof-*.aof", 0, nullptr, &found) != 0) return;
  for (const char* name : std::span(found.gl_pathv, found.gl_pathc)) ::unlink(name);
  ::globfree(&found);
}

[[noreturn]] void become_server(pid_t keeper, int log, Bytes max_memory) {
  // A server without a keeper would never stop.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != keeper) ::_exit(server_not_run);
  ::setpgid(0, 0);
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  const int report = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  ::dup2(log, STDOUT_FILENO);
  ::dup2(log, STDERR_FILENO);

  int error = ENOENT;
  for (const char* program : {"redis-server", "valkey-server"}) {
    // Without the RDB preamble the files hold plain commands, which any version of either server reads.
    ::execlp(program, program, "--port", "0", "--unixsocket", store_file::socket, "--unixsocketperm", "600",
             "--appendonly", "yes", "--appendfsync", "always", "--aof-use-rdb-preamble", "no", "--save", "",
             "--maxmemory", std::to_string(max_memory.count).c_str(), "--loglevel", "warning", nullptr);
    if (error == ENOENT) error = errno;
  }
  ::dup2(report, STDOUT_FILENO);
  report_to_starter(
      fmt::format("cannot run redis-server from PATH: {}; install it (apt install redis-server) or set redis.url",
                  std::generic_category().message(error)));
  ::_exit(server_not_run);
}

class Keeper {
 public:
  Keeper()
      : users_lock_(::open(store_file::users_lock, O_RDWR | O_NOFOLLOW | O_CLOEXEC)),
        log_(::open(store_file::log, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
    check_keeper_call(users_lock_ && log_, "cannot open its files");
    if (log_size() > largest_server_log.count) check_keeper_call(::ftruncate(log_.get(), 0) == 0, "cannot cut its log");
    log_start_ = log_size();
    const pid_t keeper = ::getpid();
    server_ = ::fork();
    check_keeper_call(server_ >= 0, "cannot start redis-server");
    if (server_ == 0) become_server(keeper, log_.get(), upkeep_.max_memory());
  }

  void run() {
    while (!server_has_ended() && !is_unwanted()) {
      wait_for_signal(keeper_tick);
      upkeep_.look(Clock::now());
    }

    signal_process(server_, SIGTERM);
    const Instant deadline = Clock::now() + keeper_stop_grace;
    while (!server_has_ended() && Clock::now() < deadline) wait_for_signal(keeper_tick);
    // Every acknowledged write is on disk. The whole group is killed, since a rewriting child holds the server lock.
    signal_group(server_, SIGKILL);
    int status = 0;
    ::waitpid(server_, &status, 0);
    ::unlink(store_file::socket);

    if (WIFSIGNALED(status)) {
      report_to_starter(fmt::format("redis-server was killed by signal {}{}", WTERMSIG(status), last_log_line()));
    } else if (WEXITSTATUS(status) != server_not_run) {
      report_to_starter(fmt::format("redis-server exited with status {}{}", WEXITSTATUS(status), last_log_line()));
    }
  }

 private:
  [[nodiscard]] bool server_has_ended() const {
    siginfo_t ended{};
    return ::waitid(P_PID, static_cast<id_t>(server_), &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0;
  }

  // On true the users' lock stays taken, so that a command which arrives now waits and then starts afresh.
  bool is_unwanted() {
    struct stat status {};
    ::fstat(users_lock_.get(), &status);
    if (status.st_nlink == 0) return true;
    const auto touched = std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    const bool unused = ::flock(users_lock_.get(), LOCK_EX | LOCK_NB) == 0;
    if (std::exchange(last_touch_, touched) != touched || !unused) last_used_ = Clock::now();
    const bool has_lingered = Clock::now() - last_used_ >= keeper_linger && !upkeep_.is_rewriting();
    if (unused && (asked_to_stop_ || has_lingered)) return true;
    ::flock(users_lock_.get(), LOCK_UN);
    return false;
  }

  // Every signal is blocked from the start. TERM does not stop the store under a pool that is still draining.
  void wait_for_signal(Duration timeout) {
    sigset_t wanted;
    ::sigemptyset(&wanted);
    for (const int number : {SIGCHLD, SIGTERM, SIGINT}) ::sigaddset(&wanted, number);
    const timespec time{.tv_nsec = std::chrono::nanoseconds(timeout).count()};
    const int number = ::sigtimedwait(&wanted, nullptr, &time);
    if (number == SIGTERM || number == SIGINT) asked_to_stop_ = true;
  }

  [[nodiscard]] off_t log_size() const { return ::lseek(log_.get(), 0, SEEK_END); }

  [[nodiscard]] std::string last_log_line() const {
    std::array<char, 600> tail{};
    const off_t from = std::max(log_start_, log_size() - static_cast<off_t>(tail.size()));
    const ssize_t size = std::max<ssize_t>(::pread(log_.get(), tail.data(), tail.size(), from), 0);
    std::string_view line(tail.data(), static_cast<std::size_t>(size));
    line = line.substr(0, line.find_last_not_of('\n') + 1);
    line = line.substr(line.rfind('\n') + 1);
    // A line of Redis's log is "pid:role date # message".
    if (const std::size_t mark = line.find(" # "); mark != std::string_view::npos) line.remove_prefix(mark + 3);
    return line.empty() ? "" : fmt::format(": {} (see store/{})", line, store_file::log);
  }

  OwnedFd users_lock_;
  OwnedFd log_;
  StoreUpkeep upkeep_;
  off_t log_start_ = 0;
  pid_t server_ = 0;
  std::pair<time_t, std::int64_t> last_touch_;
  Instant last_used_ = Clock::now();
  bool asked_to_stop_ = false;
};

}  // namespace

int keep_private_store(int argc, char** /*argv*/) {
  if (argc != 2 || !was_handed_the_server_lock()) {
    fmt::print(stderr, "queue: {} is not for use by hand; any command starts the private store\n", keep_store_argument);
    return static_cast<int>(ExitStatus::bad_input);
  }
  try {
    const pid_t keeper = ::fork();
    check_keeper_call(keeper >= 0, "cannot start its keeper");
    if (keeper > 0) ::_exit(0);
    become_folder_owner();
    ::prctl(PR_SET_NAME, "queue-store");
    remove_abandoned_rewrites();
    Keeper().run();
    return static_cast<int>(ExitStatus::done);
  } catch (const std::system_error& error) {
    report_to_starter(error.what());
    return static_cast<int>(ExitStatus::store);
  }
}

}  // namespace queue
