// The I/O of PoolMachine: the workers' processes and the shared memory.
#pragma once

#include <map>

#include "admission/shared_memory.hpp"
#include "admission/sizing.hpp"
#include "fleet/report.hpp"
#include "supervisor/pool_machine.hpp"
#include "supervisor/worker_process.hpp"

namespace queue {

class Pool final : PoolMachine::Actions {
 public:
  /// `supervisor` is the id that begins each worker's lineage.
  Pool(EventLoop& loop, const SharedMemory& shared_memory, std::string supervisor)
      : loop_(loop), shared_memory_(shared_memory), supervisor_(std::move(supervisor)), children_(loop) {}

  [[nodiscard]] PoolMachine& machine() { return machine_; }
  [[nodiscard]] const Bounds& bounds() const { return machine_.bounds(); }
  /// `sizing` is what gave the pool its upper bound.
  [[nodiscard]] Constraint constraint(SizingConstraint sizing) const;
  [[nodiscard]] bool has_slot(SlotKind kind) const { return machine_.has_slot(kind); }
  /// By worker number.
  [[nodiscard]] std::map<int, int> pids() const;
  [[nodiscard]] std::vector<WorkerReport> reports(const std::vector<std::string>& handler_names) const;

 private:
  [[nodiscard]] bool start_worker(int number) override;
  void send(int number, const Order& order) override { processes_.at(number)->send(order); }
  void kill(int number) override { processes_.at(number)->kill(); }
  [[nodiscard]] int pid_of(int number) const override { return processes_.at(number)->pid(); }
  void publish_wake_sequence(std::uint64_t sequence, std::uint64_t last_prompt) override;
  void publish_could_use_more(bool could) override { shared_memory_.pool_status().could_use_more = could; }

  void on_gone(int number, const Exit& exit);
  [[nodiscard]] int untrack_processes_of(int number);

  EventLoop& loop_;
  const SharedMemory& shared_memory_;
  std::string supervisor_;
  Children children_;
  std::map<int, std::unique_ptr<WorkerProcess>> processes_;
  PoolMachine machine_{*this};
};

}  // namespace queue
