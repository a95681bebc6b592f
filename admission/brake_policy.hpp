// When the close watch between two looks reads the free memory, and when it stops the jobs: pure decisions.
#pragma once

#include <optional>

#include "core/units.hpp"

namespace queue {

struct BrakeSnapshot {
  Bytes available;
  Bytes leap;     ///< see `leap_after`
  Bytes at_look;  ///< `available` when the last look chose what to shed
  Bytes margin;   ///< with less than this free, jobs are shed
};

/// The most that the free memory has lately fallen between two readings. Jobs that crowd the CPUs put some readings
/// off, so the latest `fall` alone would promise too little. `own_growth` is what a look has meanwhile found the
/// workers to have taken. Under `memory.limit` that is in this fall, and under a cgroup's limit it was in an earlier
/// one.
[[nodiscard]] Bytes leap_after(Bytes leap, Bytes fall, Bytes own_growth = {});

/// Whether jobs must be stopped now, because memory would pass the margin within two more readings.
[[nodiscard]] bool decide_brake(const BrakeSnapshot& memory);

/// How long jobs that fill memory on `cpus` CPUs can be left alone. Nothing if the ordinary looks come soon enough.
/// `cost` is the CPU time of one reading.
[[nodiscard]] std::optional<Duration> time_to_next_reading(Bytes above_margin, int cpus, Duration cost);

}  // namespace queue
