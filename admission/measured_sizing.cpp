#include "admission/measured_sizing.hpp"

#include <algorithm>
#include <cmath>

namespace queue {

SizingInput with_measurements(SizingInput input, const Config& config, const ByName<Profile>& profiles) {
  constexpr std::int64_t fewest_jobs = 3;
  // Past this, a handler's history gives it no more say.
  constexpr std::int64_t max_jobs = 1000;
  double occupied_s = 0;
  double cpu_s = 0;
  double weighed_bytes = 0;
  double weighed_jobs = 0;
  for (const auto& [name, profile] : profiles) {
    const auto handler = config.handlers.find(name);
    if (handler == config.handlers.end() || profile.jobs < fewest_jobs) continue;
    const auto weight = static_cast<double>(std::min(profile.jobs, max_jobs));
    // Jobs that share a warm process share its worker's time too.
    occupied_s += weight * profile.duration_s / handler->second.concurrency;
    cpu_s += weight * profile.cpu_s;
    Bytes size = std::max(profile.usual().value_or(profile.memory.peak), handler->second.memory.value_or(Bytes{}));
    if (profile.declared > Bytes{} && (size == Bytes{} || profile.declared < size)) size = profile.declared;
    if (size > Bytes{}) {
      weighed_bytes += weight * static_cast<double>((size + worker_itself).count);
      weighed_jobs += weight;
    }
  }
  // The mean, since by the peak one rare large job would leave one worker for all. Admission holds that job back.
  if (weighed_jobs > 0) input.measured_worker_memory = Bytes{std::llround(weighed_bytes / weighed_jobs)};
  if (cpu_s > 0) input.wait_to_service = std::max(0.0, occupied_s - cpu_s) / cpu_s;
  return input;
}

}  // namespace queue
