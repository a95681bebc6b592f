#include "jobs/job_view.hpp"

#include <openssl/evp.h>

#include "core/text.hpp"

namespace queue {
namespace {

std::string in_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

}  // namespace

// A job's error is whatever its handler wrote, which need not be UTF-8.
JobView parse_job_view(std::string_view json) { return decode_json<JobView>(to_utf8(json)); }

JsonObject to_json(const JobView& job) {
  return json_with_nulls(job, {"due_in_ms", "progress", "history"})
      .add_given("due_in_ms", job.due_in_ms)
      .add("progress", Json::verbatim(job.progress.value_or("null")));
}

JsonObject to_json_with_history(const JobView& job) {
  return to_json(job).add("history", typed_json::write(job.history, typed_json::Absent::null));
}

JsonObject to_json(const JobDetails& job) {
  auto json = to_json_with_history(job.view);
  add_users_bytes(json, "payload", job.payload);
  add_users_bytes(json, "result", job.result);
  return json;
}

void add_users_bytes(JsonObject& json, std::string_view key, std::optional<std::string_view> bytes) {
  if (!bytes || is_utf8(*bytes)) {
    json.add(key, bytes);
  } else {
    json.add(key, nullptr).add(std::string(key) + "_base64", in_base64(*bytes));
  }
}

}  // namespace queue
