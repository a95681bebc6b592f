#include "worker/runners/warm_protocol.hpp"

#include <charconv>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/size_units.hpp"
#include "core/text.hpp"
#include "worker/runners/outcomes.hpp"

namespace queue {
namespace {

constexpr std::size_t longest_error = 2048;
constexpr std::size_t longest_line_head = 4096;

void append_name(std::string& out, std::string_view key, std::string_view name) {
  if (name.empty()) return;
  out.append(key);
  append_json_string(out, name);
}

[[noreturn]] void refuse_value(const JsonMember& member, std::string_view wanted) {
  throw InputError(fmt::format("\"{}\" must be {}, not {}", member.key, wanted, excerpt(member.value)));
}

std::string text_of(std::string_view value) {
  return value.starts_with('"') ? json_string_value(value) : std::string(value);
}

std::int64_t tokens_of(const JsonMember& member) {
  double tokens = -1;
  std::from_chars(member.value.begin(), member.value.end(), tokens);
  if (tokens < 0 || tokens > max_amount || tokens != static_cast<double>(static_cast<std::int64_t>(tokens))) {
    refuse_value(member, fmt::format("a whole number from 0 to {}", max_amount));
  }
  return static_cast<std::int64_t>(tokens);
}

/// A script may cut its message in the middle of a character, which is no reason to end its process.
std::string message_of(std::string_view value) {
  try {
    return text_of(value);
  } catch (const InputError&) {
    return std::string(value);
  }
}

struct ReplyKeys {
  std::optional<bool> ok;
  bool retry = true;
  std::string_view result;
  std::string_view progress;
  std::string_view log;
  std::string error = "the handler gave no reason";
};

void read_member(const JsonMember& member, ReplyKeys& keys, WarmReply& reply) {
  const std::string_view key = member.key;
  if (key == "result") keys.result = member.value;
  if (key == "progress") keys.progress = member.value;
  if (key == "log") keys.log = member.value;
  // Many languages write a key that has no value as null.
  if (member.value == "null") return;
  if (key == "id") {
    if (!member.value.starts_with('"')) refuse_value(member, "the job's id, a string");
    reply.id = json_string_value(member.value);
  } else if (key == "ok") {
    keys.ok = truth_of(member);
  } else if (key == "tokens") {
    reply.outcome.tokens = tokens_of(member);
  } else if (key == "error") {
    keys.error = utf8_prefix(message_of(member.value), longest_error);
  } else if (key == "retry") {
    keys.retry = truth_of(member);
  } else if (key == "retry_after") {
    reply.outcome.delay = parse_duration(text_of(member.value));
  } else if (key == "pause") {
    reply.outcome.pause = truth_of(member);
  }
}

JobUpdate update_in(const ReplyKeys& keys) {
  JobUpdate update;
  if (!keys.progress.empty()) append_compact_json(update.progress.emplace(), keys.progress);
  if (!keys.log.empty() && keys.log != "null") update.log = message_of(keys.log);
  return update;
}

}  // namespace

void append_request(std::string& out, const Job& job, const HandlerConfig& handler) {
  const std::size_t before = out.size();
  // Growing by halves would hold a large payload a third time.
  if (std::cmp_greater(job.payload.size(), small_payload.count))
    out.reserve(before + job.payload.size() + longest_line_head);
  out.append(R"({"id":")").append(job.id);
  out.append(R"(","attempt":)").append(std::to_string(job.attempt));
  out.append(R"(,"max_attempts":)").append(std::to_string(handler.max_attempts));
  append_name(out, R"(,"queue":)", job.batch->queue);
  append_name(out, R"(,"handler":)", handler.name);
  append_name(out, R"(,"group":)", job.batch->group);
  append_name(out, R"(,"run":)", job.run);
  append_name(out, R"(,"step":)", job.step);
  append_name(out, R"(,"schedule":)", job.schedule);
  append_name(out, R"(,"scheduled_at":)", job.scheduled_at);
  append_name(out, R"(,"traceparent":)", job.traceparent);
  out.append(R"(,"payload":)");
  try {
    append_compact_json(out, job.payload.empty() ? std::string_view("null") : job.payload);
  } catch (const InputError&) {
    out.resize(before);
    throw;
  }
  out.append("}\n");
}

bool truth_of(const JsonMember& member) {
  if (member.value != "true" && member.value != "false") refuse_value(member, "true or false");
  return member.value == "true";
}

WarmReply parse_reply(std::string_view line) { return reply_in(json_members(line, max_line_keys)); }

WarmReply reply_in(std::span<const JsonMember> members) {
  WarmReply reply;
  ReplyKeys keys;
  for (const JsonMember& member : members) read_member(member, keys, reply);
  if (reply.id.empty()) throw InputError(R"(it has no "id")");
  if (!keys.ok) {
    if (keys.progress.empty() && keys.log.empty()) throw InputError(R"(it has no "ok")");
    reply.update = update_in(keys);
    return reply;
  }

  Outcome& outcome = reply.outcome;
  // A success that asks for a pause must say for how long.
  if (*keys.ok) {
    outcome.pause = outcome.pause && outcome.delay;
    if (keys.result.size() <= max_result_bytes) {
      outcome.text = keys.result;
    } else {
      // The reply's `tokens` and `pause` still hold.
      outcome.kind = OutcomeKind::dead;
      outcome.text = outcome_of_oversized_result().text;
    }
  } else {
    outcome.kind = !keys.retry ? OutcomeKind::dead : outcome.delay ? OutcomeKind::later : OutcomeKind::failed;
    outcome.text = std::move(keys.error);
  }
  return reply;
}

}  // namespace queue
