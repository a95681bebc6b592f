// A job with only the start of its payload and result, as jobs/lua/preview.lua reports it.
#pragma once

#include <optional>
#include <string>

#include "jobs/job_view.hpp"
#include "store/client.hpp"

namespace queue {

struct BytesPreview {
  std::optional<std::size_t> size;   ///< unknown for an unread payload that has its run's state in it
  std::optional<std::string> start;  ///< if it was read
};

struct JobPreview {
  JobView view;
  BytesPreview payload;
  BytesPreview result;
};

/// Returns up to `start_bytes` of each, and leaves unread one that has more than `max_read_bytes`.
[[nodiscard]] JobPreview preview_job(Client& client, const std::string& id, std::size_t start_bytes,
                                     std::size_t max_read_bytes);

}  // namespace queue
