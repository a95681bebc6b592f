// What a worker asks of the store in a claim, and what the store answers. The other side is claim.lua.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <boost/describe.hpp>

#include "core/typed_json.hpp"
#include "jobs/job.hpp"
#include "jobs/offers.hpp"

namespace queue {

/// The job whose turn has come, and that a host must make room for.
struct ReservedJob {
  std::string handler;
  int priority = 0;
  bool alone = false;            ///< the job must have the host to itself
  std::optional<Bytes> memory;   ///< its own size
  bool seen = false;             ///< as `Job::memory_is_seen`
  std::optional<Bytes> payload;  ///< if that is large
  bool fits = false;             ///< in a request, for a job that has either: this worker can start it now
};
BOOST_DESCRIBE_STRUCT(ReservedJob, (), (handler, priority, alone, memory, seen, payload, fits))

/// When a worker that keeps to one handler takes nothing, because another handler's job goes first: `always`, or only
/// if that job is `urgent`, which is to have a higher priority or an earlier queue.
BOOST_DEFINE_FIXED_ENUM_CLASS(Yields, std::uint8_t, always, urgent)

struct ClaimRequest : Claimant {
  bool strict = false;              ///< `queues` is an order of precedence
  std::optional<std::string> only;  ///< the worker keeps to this handler, for its `throughput`
  std::optional<Yields> yields;     ///< with `only`
  bool partial = false;  ///< some handler is left out, or is offered no room, for want of a slot in this worker
  std::optional<ReservedJob> reserved;
  bool host_idle = false;   ///< no job runs on the worker's host
  bool peek = false;        ///< the pool could use another worker, so the answer should say if there is `more`
  std::int64_t offset = 0;  ///< the last answer's `again`
  std::optional<std::vector<std::string>> states;  ///< the shared states of runs that the worker already has
};
BOOST_DESCRIBE_STRUCT(ClaimRequest, (Claimant),
                      (strict, only, yields, partial, reserved, host_idle, peek, offset, states))

/// The next `count` entries of the reply, which are of one lane; see Batch.
struct ClaimedBatch {
  int count = 0;
  std::string tag;
  std::string queue;
  std::string handler;
  std::optional<std::string> group;
  bool limited = false;
};
BOOST_DESCRIBE_STRUCT(ClaimedBatch, (), (count, tag, queue, handler, group, limited))

struct ClaimAnswer {
  std::vector<ClaimedBatch> batches;
  std::vector<std::int64_t> time;     ///< with batches: the store's clock, as seconds and microseconds
  bool more = false;                  ///< another worker could start a job
  bool rival = false;                 ///< a job went first that `only` rules out
  std::optional<ReservedJob> wanted;  ///< what `reserved` should be from now on
  std::optional<std::int64_t> again;  ///< the call ran out of steps; ask again with this `offset`
  std::optional<std::string> boot;    ///< the warm handler whose job is next, and that needs another process
  bool measure = false;               ///< the next job has a size of its own or a large payload; ask again with `room`
};
BOOST_DESCRIBE_STRUCT(ClaimAnswer, (), (batches, time, more, rival, wanted, again, boot, measure))

/// What a worker reads of the JSON between an entry's stamp and its payload. The store keeps more there.
struct JobExtras {
  std::optional<int> attempts;                          ///< used up
  std::optional<int> laters;                            ///< put-offs
  std::optional<std::chrono::milliseconds> put_off_at;  ///< the first put-off, by the store's clock
  std::optional<std::chrono::milliseconds> due;         ///< when the job joined its lane, if not at its push
  std::optional<Solo> solo;
  std::optional<Bytes> memory;       ///< as its push declared
  std::optional<Bytes> reached;      ///< see Outcome
  std::optional<std::int64_t> blob;  ///< the size of a payload that is the next part of the reply
  std::optional<std::string> traceparent;
  std::optional<std::string> run;
  std::optional<std::string> step;
  std::optional<std::int64_t> item;    ///< the job's place in a for_each
  std::optional<std::int64_t> shared;  ///< the version of the run's state that the payload leaves out
  std::optional<std::string> schedule;
  std::optional<std::chrono::milliseconds> scheduled_at;  ///< by the wall clock
  std::optional<std::string> job_class;
  bool discard = false;  ///< see Job::is_discard

  static constexpr std::array json_rules{JsonRule{.member = "job_class", .key = "class"}};
};
BOOST_DESCRIBE_ENUM(Solo, process, host)
BOOST_DESCRIBE_STRUCT(JobExtras, (),
                      (attempts, laters, put_off_at, due, solo, memory, reached, blob, traceparent, run, step, item,
                       shared, schedule, scheduled_at, job_class, discard))

}  // namespace queue
