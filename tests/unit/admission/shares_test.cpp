// How many jobs a warm process is given at once.
#include <algorithm>
#include <list>

#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

/// A warm process of 10 MiB that may run 20 jobs at once.
struct SharedProcess : SmallHost {
  HandlerState& handler = host_state.handlers[small];
  TrackedProcess& process = boot();

  TrackedProcess& boot() {
    handler.warm = handler.has_own_slots = true;
    TrackedProcess& booted = start(small, 10_MiB, 0);
    learn_from_boot(handler, booted, 10_MiB);
    return booted;
  }

  [[nodiscard]] int fitting() const { return admitter().jobs_that_fit({small, &process}, 20); }

  /// Runs as many jobs as fit, with which it holds `with_jobs(count)` and after which `after(count)`.
  int run_wave(const auto& with_jobs, const auto& after) {
    const int count = process.jobs = fitting();
    process.note_start(count, now);
    note_use(process, with_jobs(count), {}, now);
    note_use(process, after(count), {}, now += 1s);
    learn_from_answer(handler, process, count, 0);
    handler.profile.add_times(count, 1, 0);
    process.jobs = 0;
    return count;
  }
};

TEST_CASE_METHOD(SharedProcess, "A warm process gets the jobs that fit, whether or not it keeps what they free") {
  const bool keeps = GENERATE(true, false);
  const Bytes share = GENERATE(17_MiB, 30_MiB);
  const auto with_jobs = [&](int count) { return std::max(10_MiB + share * count, keeps ? process.used : Bytes{}); };
  int count = 0;
  for (int wave = 0; wave < 8; ++wave) {
    count = run_wave(with_jobs, [&](int jobs) { return keeps ? with_jobs(jobs) : 10_MiB; });
    REQUIRE(with_jobs(count) <= 400_MiB + headroom / 2);
  }
  CHECK(count >= (share == 17_MiB ? 20 : 11));
}

TEST_CASE_METHOD(SharedProcess, "What a warm process loads for its first job is not taken for each job's share") {
  const auto loaded = [](int) { return 300_MiB; };
  int count = 0;
  for (int wave = 0; wave < 8; ++wave) count = run_wave(loaded, loaded);
  CHECK(count == 20);
}

TEST_CASE_METHOD(SharedProcess, "A warm process gets no more jobs than its memory_limit holds") {
  run_wave([](int count) { return 10_MiB + 10_MiB * count; }, [](int) { return 10_MiB; });
  handler.limit = 65_MiB;
  CHECK(fitting() == 5);
}

TEST_CASE_METHOD(SharedProcess, "A declared size adds to a warm process, and stays out of its profile") {
  run_wave([](int count) { return 10_MiB + 10_MiB * count; }, [](int) { return 10_MiB; });
  process.jobs = 1;
  process.add_size({335_MiB});
  CHECK(fitting() == 5);
  note_use(process, 340_MiB, {}, now);
  learn_from_answer(handler, process, 1, 0);
  CHECK(handler.profile.usual() == 20_MiB);
}

TEST_CASE_METHOD(SharedProcess, "A warm process that was just widened waits to see whether its new jobs grow") {
  process.note_start(process.jobs = 4, now);
  note_use(process, 210_MiB, {}, now);
  rest(3s);
  process.jobs += fitting();
  process.note_start(process.jobs, now);
  CHECK(process.jobs == 7);
  CHECK(admit({small, &process}) == Admission::no_room);
  if (GENERATE(true, false)) {
    rest(1s);
    CHECK(admit({small, &process}) == Admission::fits);
  } else {
    learn_from_answer(handler, process, 1, 6);
    CHECK(handler.profile.sizes.mean() == 50_MiB);
  }
}

/// A process with a backlog, whose jobs grow one after another, as under an interpreter's lock.
struct BusyProcess : SharedProcess {
  static constexpr Duration tick = 10ms;

  struct Load {
    Bytes size;
    Duration growth = 20ms;  ///< how long a job takes to grow
    int buffers = 1;         ///< how often it grows, holds and frees
    Duration hold = 1s;      ///< over all its buffers
  };

  struct Range {
    int fewest = INT_MAX;
    int most = 0;
  };

  /// Before the process is shed.
  static std::int64_t most_that_fit(Bytes size) { return (400_MiB + headroom / 2 - 10_MiB).count / size.count; }

  /// Returns how many jobs the process had meanwhile.
  Range run_for(Duration span, const Load& load) {
    Range range;
    for (const Instant end = now + span; now < end; now += tick) {
      refill();
      range = {std::min(range.fewest, process.jobs), std::max(range.most, process.jobs)};
      advance(load);
    }
    return range;
  }

  bool keeps = false;  ///< what its jobs free

 private:
  struct Work {
    Bytes held;
    Duration held_for{};
    int buffers = 0;
  };

  void refill() {
    process.jobs = static_cast<int>(running_.size());
    if (process.jobs == 20 || admit({small, &process}) != Admission::fits) return;
    process.jobs += admitter().jobs_that_fit({small, &process}, 20 - process.jobs);
    running_.resize(static_cast<std::size_t>(process.jobs));
    process.note_start(process.jobs, now);
  }

  void advance(const Load& load) {
    bool has_grown = false;
    Bytes held = 10_MiB;
    for (Work& work : running_) {
      if (work.held < load.size) {
        if (!std::exchange(has_grown, true))
          work.held = std::min(load.size, work.held + load.size / (load.growth / tick));
      } else if ((work.held_for += tick) >= load.hold / load.buffers) {
        work = {.buffers = work.buffers + 1};
      }
      held += work.held;
    }
    if (keeps) held = std::max(held, process.used);
    if (!is_growth(held, process.grew_to)) note_steady(process, tick, false, now);
    note_use(process, held, {}, now);
    const auto ended =
        static_cast<int>(running_.remove_if([&](const Work& work) { return work.buffers >= load.buffers; }));
    if (ended == 0) return;
    answers_ += ended;
    handler.profile.add_times(ended, 1, 0);
    if (now - measured_ <= 250ms) return;
    measured_ = now;
    learn_from_answer(handler, process, std::exchange(answers_, 0), static_cast<int>(running_.size()));
  }

  std::list<Work> running_;
  std::int64_t answers_ = 0;
  Instant measured_;
};

TEST_CASE_METHOD(BusyProcess, "Jobs that are slow to grow do not make room for more of them") {
  const Bytes size = GENERATE(25_MiB, 36_MiB, 60_MiB);
  const int grown_percent = GENERATE(120, 90, 60);
  CAPTURE(size.count >> 20, grown_percent);
  run_for(10s, {size});
  const auto fit = most_that_fit(size);
  const Range range = run_for(2min, {.size = size, .growth = Duration(1s) * 100 / (fit * grown_percent)});
  CHECK(range.most <= fit);
  CHECK(range.fewest >= fit * 7 / 10);
}

TEST_CASE_METHOD(BusyProcess, "A job that has only just been sent does not make room for more") {
  keeps = GENERATE(true, false);
  const Load load{.size = GENERATE(22_MiB, 31_MiB, 45_MiB, 60_MiB),
                  .growth = GENERATE(20ms, 30ms),
                  .hold = GENERATE(600ms, 1000ms, 5000ms)};
  CAPTURE(keeps, load.size.count >> 20, whole_ms(load.growth), whole_ms(load.hold));
  const auto fit = most_that_fit(load.size);
  CHECK(run_for(10s, load).most <= fit);
  CHECK(run_for(10s, load).fewest >= fit * 7 / 10);
}

TEST_CASE_METHOD(BusyProcess, "A warm process gets more jobs when they have become smaller") {
  const int buffers = GENERATE(1, 5);
  run_for(30s, {60_MiB});
  run_for(90s, {.size = 15_MiB, .growth = tick, .buffers = buffers});
  CHECK(process.jobs == 20);
}

}  // namespace
}  // namespace queue
