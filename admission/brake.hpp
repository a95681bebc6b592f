// The close watch between the monitor's looks. A look measures every process, which jobs that all grow at once can
// outrun. So while little memory is free, a thread reads only how much, and when that is about to run out it stops
// the jobs (SIGSTOP), has the monitor look, and lets those that are left go on.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "admission/monitor.hpp"

namespace queue {

class Brake {
 public:
  Brake(const SharedMemory& shared_memory, const Probe& probe, Monitor& monitor)
      : shared_memory_(shared_memory), probe_(probe), monitor_(monitor) {}
  ~Brake();
  Brake(const Brake&) = delete;
  Brake& operator=(const Brake&) = delete;

  /// Has the monitor look, and keeps watch until the next call if the pool `is_working` or has jobs.
  /// Never call it with the shared memory's lock held.
  [[nodiscard]] Monitor::Reading look(std::shared_ptr<const Config> config, std::map<int, int> workers,
                                      bool is_working);

 private:
  /// What the latest look was given, and found.
  struct Watch {
    std::shared_ptr<const Config> config;
    std::map<int, int> workers;
    bool is_working = false;
    Monitor::Reading reading;
  };

  Monitor::Reading look_and_watch(Watch watch, Bytes leap = {});
  void run();
  [[nodiscard]] std::optional<Bytes> read_available(const Watch& watch) const;
  void stop_and_look(const Watch& watch, Bytes leap);
  [[nodiscard]] std::vector<int> busy_processes() const;

  const SharedMemory& shared_memory_;
  const Probe& probe_;
  Monitor& monitor_;
  std::mutex monitor_mutex_;  ///< held for a whole look, and taken before any other lock

  std::mutex mutex_;  ///< for what follows
  std::condition_variable changed_;
  std::shared_ptr<const Watch> watch_;  ///< as of the latest look
  bool is_watching_ = false;
  bool is_ending_ = false;
  std::thread thread_;  ///< started when it is first needed
};

}  // namespace queue
