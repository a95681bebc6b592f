#include "jobs/preview.hpp"

namespace queue {

JobPreview preview_job(Client& client, const std::string& id, std::size_t start_bytes, std::size_t max_read_bytes) {
  const Parts reply = client.call("preview", {id, std::to_string(start_bytes), std::to_string(max_read_bytes)});
  const auto bytes_at = [&](std::size_t at) {
    BytesPreview bytes;
    if (!reply.at(at).empty()) bytes.size = std::stoull(reply[at]);
    if (bytes.size == std::size_t{0} || !reply.at(at + 1).empty()) bytes.start = reply.at(at + 1);
    return bytes;
  };
  return {parse_job_view(reply.at(0)), bytes_at(1), bytes_at(3)};
}

}  // namespace queue
