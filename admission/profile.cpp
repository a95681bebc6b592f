#include "admission/profile.hpp"

#include <algorithm>
#include <cmath>

#include "core/json_reader.hpp"
#include "core/json_writer.hpp"

namespace queue {

void FadingPeak::add(Bytes value) {
  if (value * 10 >= peak * 9 && value <= peak) {
    // Creeping down to what is seen keeps a slight outlier from being renewed for ever.
    *this = {.peak = peak - (peak - value) / lifetime};
  } else if (value > peak) {
    *this = {.peak = value};
  } else {
    runner_up = std::max(runner_up, value);
    if (++age >= lifetime) *this = {.peak = runner_up};
  }
}

void Profile::add_times(std::int64_t count, double each_duration_s, double each_cpu_s) {
  constexpr double kept_a_job = 0.875;
  jobs += count;
  const double weight = std::max(1 - std::pow(kept_a_job, static_cast<double>(count)),
                                 static_cast<double>(count) / static_cast<double>(jobs));
  duration_s += (each_duration_s - duration_s) * weight;
  cpu_s += (each_cpu_s - cpu_s) * weight;
}

std::optional<Bytes> Profile::peak() const { return memory.peak > Bytes{} ? std::optional(memory.peak) : std::nullopt; }

std::optional<Bytes> Profile::usual() const {
  const auto mean = sizes.mean();
  return mean ? std::optional(base + *mean) : std::nullopt;
}

std::optional<Duration> Profile::duration() const {
  return jobs > 0 ? std::optional(Duration(std::llround(duration_s * 1e6))) : std::nullopt;
}

namespace {

JsonObject figures_of(const Profile& profile) {
  const auto if_timed = [&](double seconds) {
    return profile.jobs > 0 ? Json(std::round(seconds * 1e6) / 1e6) : nullptr;
  };
  return JsonObject()
      .add("jobs", profile.jobs)
      .add("peak_bytes", profile.peak())
      .add("usual_bytes", profile.usual())
      .add("base_bytes", profile.base)
      .add("jobs_since_peak", profile.memory.age)
      .add("peak_since_bytes", profile.memory.runner_up)
      .add("duration_s", if_timed(profile.duration_s))
      .add("cpu_s", if_timed(profile.cpu_s))
      .add("cpu_share", if_timed(std::max(profile.cpu_share, profile.cpu_s / std::max(profile.duration_s, 1e-6))));
}

}  // namespace

std::string profile_json(const Profile& profile) { return figures_of(profile).text(); }

std::string stored_profile_json(const Profile& profile) {
  JsonArray sizes;
  Duration longest_pause{};
  for (std::size_t age = profile.sizes.jobs().size(); age-- > 0;) {
    const RecentSizes::Job& job = profile.sizes.at_age(age);
    sizes.add(job.size.count / (1_KiB).count);
    longest_pause = std::max(longest_pause, job.pause);
  }
  return figures_of(profile)
      .add("sizes_kib", sizes)
      .add("declared_bytes", profile.declared)
      .add("pause_ms", whole_ms(longest_pause))
      .text();
}

Profile parse_profile(std::string_view json) {
  const auto stored = JsonView::parse(json);
  Profile profile{.jobs = stored["jobs"].integer(),
                  .memory = {.peak = {stored["peak_bytes"].integer()},
                             .runner_up = {stored["peak_since_bytes"].integer()},
                             .age = stored["jobs_since_peak"].count()},
                  .duration_s = stored["duration_s"].number(),
                  .cpu_s = stored["cpu_s"].number(),
                  .cpu_share = stored["cpu_share"].number(),
                  .base = {stored["base_bytes"].integer()},
                  .declared = {stored["declared_bytes"].integer()}};
  for (const JsonView& kib : stored["sizes_kib"].elements())
    profile.sizes.add({1_KiB * kib.integer(), 1ms * stored["pause_ms"].integer()});
  return profile;
}

}  // namespace queue
