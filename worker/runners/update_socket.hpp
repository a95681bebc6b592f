// How `queue progress` reaches the worker of an exec job: a datagram socket with an abstract name, so that it needs no
// file, no store and no descriptor that a wrapper might close. Any local user can find the name, so each message starts
// with a key that only handlers are given. A line of the warm protocol follows.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/by_name.hpp"
#include "core/owned_fd.hpp"
#include "process/event_loop.hpp"
#include "worker/runners/job_update.hpp"

namespace queue {

class UpdateSocket {
 public:
  using OnUpdate = std::function<void(JobUpdate)>;

  explicit UpdateSocket(EventLoop& loop);

  /// The name and the key, for $QUEUE_PROGRESS.
  [[nodiscard]] const std::string& address() const { return address_; }
  void listen(const std::string& job, OnUpdate on_update) { listeners_[job] = std::move(on_update); }
  /// First delivers what has come.
  void stop_listening(const std::string& job);

 private:
  void await_messages();
  void read_messages();

  std::string address_;
  OwnedFd socket_;
  Watch watch_;
  ByName<OnUpdate> listeners_;
};

/// The handler's side. Throws StateError if no worker is at that address.
void send_update(std::string_view address, std::string_view job, const JobUpdate& update);

}  // namespace queue
