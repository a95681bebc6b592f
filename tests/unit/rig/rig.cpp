#include "tests/unit/rig/rig.hpp"

#include <algorithm>
#include <array>

#include "config/load.hpp"
#include "core/typed_json.hpp"
#include "schedules/policy.hpp"
#include "store/library.hpp"

namespace queue {
extern const std::string_view peepholes;  // peepholes.lua
}

namespace queue::rig {
namespace {

constexpr int max_rounds = 200;  ///< of anything that asks to be called again

std::string library_under_test() {
  std::string source = store_library().source();
  const auto replace = [&](std::string_view real, const std::string& ours) {
    source.replace(source.find(real), real.size(), ours);
  };
  replace("redis.call('TIME')", "{ 0, redis.call('GET', 'clock') * 1000 }");
  replace("redis.pcall(command, key, ...)", "modules.test_failure() or redis.pcall(command, key, ...)");
  return source.append("\n").append(peepholes);
}

JsonObject outcome_json(const Outcome& outcome) {
  JsonObject json;
  json.add("id", outcome.id).add("kind", outcome.kind).add("delay", outcome.delay).add("pause", outcome.pause);
  if (outcome.tokens) json.add("tokens", outcome.tokens);
  if (outcome.handled) json.add("handled", true).add("error", outcome.result);
  if (outcome.reached) json.add("reached", outcome.reached);
  return json;
}

std::vector<Taken> taken_in(const ClaimAnswer& answer, const Strings& reply) {
  std::vector<Taken> taken;
  std::size_t next = 1;
  for (const ClaimedBatch& batch : answer.batches) {
    for (int i = 0; i < batch.count; ++i) {
      const std::string& entry = reply.at(next++);
      const std::size_t newline = entry.find('\n');
      taken.push_back({entry.substr(0, stamp_length) + batch.tag,
                       entry.find("\"blob\"") < newline ? reply.at(next++) : entry.substr(newline + 1), i == 0,
                       taken.empty()});
    }
  }
  expect(next == reply.size(), "a claim's reply has parts of no batch");
  return taken;
}

}  // namespace

void expect(bool holds, const std::string& message) {
  if (!holds) throw std::runtime_error(message);
}

Resp Connection::ask(const Strings& words) {
  const std::string bytes = encode_command({}, words);
  expect(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes), "Redis has gone");
  return read();
}

Resp Connection::read() {
  while (true) {
    if (auto reply = reader_.next()) return *reply;
    std::array<char, 16384> bytes;
    const ssize_t size = ::read(socket_.get(), bytes.data(), bytes.size());
    expect(size > 0, "Redis has gone");
    reader_.feed({bytes.data(), static_cast<std::size_t>(size)});
  }
}

Rig::Rig() {
  const Resp loaded = server_.ask({"FUNCTION", "LOAD", library_under_test()});
  expect(!loaded.error, loaded.error.value_or(""));
  hints_.ask({"SUBSCRIBE", "{queue}:pools"});
  reset();
}

void Rig::reset() {
  hear_hints();
  redis({"FLUSHALL"});
  fleet_.clear();
  calls_.clear();
  due_.clear();
  steps_ = 0;
  saboteur_.reset();
  now_ = 1'800'000'000'000;
  tick(0);
}

Resp Rig::try_call(const std::string& function, const Strings& arguments) {
  Strings words{"FCALL", store_library().prefix + function, "1", "{queue}"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const auto reply = saboteur_ && !function.starts_with("test_") ? try_sabotaged(words) : std::nullopt;
  return reply ? *reply : server_.ask(words);
}

void Rig::sabotage(std::optional<std::uint32_t> seed) {
  saboteur_ = seed ? std::optional(std::mt19937(*seed)) : std::nullopt;
}

/// Returns nothing if the fault broke the call.
std::optional<Resp> Rig::try_sabotaged(const Strings& words) {
  static const Strings commands{"hset",   "hdel", "zadd",  "zrem",   "publish", "unlink",
                                "rename", "set",  "rpush", "zscore", "zrange",  "hget"};
  static const Strings keys{"running",
                            "jobs",
                            "ended",
                            "delayed",
                            "timers",
                            "active",
                            "parked",
                            "groups",
                            "blobs",
                            "reserved",
                            "unique",
                            "records:dead",
                            "records:succeeded",
                            "records:failed",
                            "died",
                            "waiting",
                            "sets",
                            "heads:x",
                            "moves",
                            "walks",
                            "sequences",
                            "last_payloads",
                            "held",
                            "deadlines",
                            "stuck_orders"};
  const auto one_of = [&](const Strings& all) { return all[(*saboteur_)() % all.size()]; };
  const std::string command = one_of(commands);
  const std::string key = "{queue}:" + one_of(keys);
  const auto kind = (*saboteur_)() % 3;
  hear_hints();
  const Strings before = redis({"DEBUG", "DIGEST"});

  if (kind == 0) redis({"ACL", "SETUSER", "default", '-' + command});
  if (kind == 1) redis({"FCALL", "test_fail_after", "0", std::to_string(1 + (*saboteur_)() % 40)});
  const bool spoilt = kind == 2 && redis({"SETNX", key, "of the wrong type"}) == Strings{"1"};
  Resp reply = server_.ask(words);
  if (kind == 0) redis({"ACL", "SETUSER", "default", '+' + command});
  if (kind == 1) redis({"FCALL", "test_fail_after", "0", "0"});
  if (spoilt) redis({"DEL", key});

  if (!reply.error || reply.error->starts_with("QUEUE_")) return reply;
  expect(redis({"DEBUG", "DIGEST"}) == before && hear_hints() == 0, words[1] + " did half its work: " + *reply.error);
  ++calls_broken_;
  return std::nullopt;
}

Strings Rig::call(const std::string& function, const Strings& arguments) {
  Resp reply = try_call(function, arguments);
  expect(!reply.error, function + ": " + reply.error.value_or(""));
  return std::move(reply.parts);
}

Strings Rig::command(const std::string& function, Strings arguments) {
  arguments.insert(arguments.begin(), {"client", std::to_string(++commands_)});
  Strings reply = call(function, arguments);
  expect(call(function, arguments) == reply, "a repeat of " + function + " has another reply");
  return reply;
}

void Rig::tick(Ms span) {
  for (auto& [id, supervisor] : fleet_) {
    if (span > 0 && std::exchange(supervisor.on_standby, false)) supervisor.asleep = false;
  }
  now_ += span;
  redis({"SET", "clock", std::to_string(now_ + steps_)});
}

void Rig::step_clock(Ms step) {
  steps_ += step;
  tick(0);
}

void Rig::pass(Ms span) {
  for (; span > 0; span -= beat_ms) {
    settle();
    tick(std::min(span, beat_ms));
    settle();
    for (const auto& [id, supervisor] : fleet_) expect(beat(id).empty(), "a live supervisor was reaped");
  }
  settle();
}

int Rig::hear_hints() {
  int count = 0;
  for (Resp heard = hints_.ask({"PING"}); heard.parts.at(0) == "message"; heard = hints_.read(), ++count) {
    const std::string& hint = heard.parts.at(2);
    if (hint.starts_with("due ")) due_.insert(now_ + std::stoll(hint.substr(4)));
    for (auto& [id, supervisor] : fleet_) {
      if (hint == "wake" || hint == "wake " + id) supervisor.asleep = false;
      if (hint.starts_with("wake") || hint == "served") supervisor.on_standby = hint != "served" && supervisor.asleep;
    }
  }
  return count;
}

void Rig::settle() {
  hear_hints();
  for (int round = 0; !due_.empty() && *due_.begin() <= now_; ++round) {
    expect(round < max_rounds, "maintenance never ends");
    due_.erase(due_.begin(), due_.upper_bound(now_));
    call("maintain");
    hear_hints();
  }
}

void Rig::join(const std::string& id, std::string toml, Strings queues, bool draining) {
  for (std::size_t at = toml.find("[handlers."); at != std::string::npos; at = toml.find("[handlers.", at + 1))
    toml.insert(toml.find('\n', at), "\ncommand = 'true'");
  Config config = parse_config(std::move(toml), "/queue.toml");
  const Policy policy = policy_of(config);
  for (const Strings& piece : policy.pieces) call("policy_put", piece);
  JsonObject member;
  member.add("digest", policy.digest).add("without", JsonArray()).add("lease", lease_ms).add("beat", beat_ms);
  member.add("draining", draining).add("publishes", !draining).add("identity", id).add("clock", now_);
  if (!queues.empty()) member.add("queues", JsonArray::of(queues));
  expect(call("join", {id, member.text()}).at(0) == (fleet_.contains(id) ? "updated" : "joined"), "join failed");
  Config before = fleet_.contains(id) ? fleet_[id].config : config;
  std::string policy_before = fleet_.contains(id) ? fleet_[id].policy : policy.digest;
  fleet_[id] = {std::move(config),        std::move(before), policy.digest,
                std::move(policy_before), std::move(queues), draining};
}

void Rig::leave(const std::string& id, const std::string& how) {
  call("leave", {id, how});
  forget(id);
}

std::string Rig::beat(const std::string& id) {
  const auto answer = JsonView::parse(call("beat", {id, "{}", std::to_string(now_)}).at(0));
  expect(!answer["lost"].truth(), "a live supervisor lost its lease");
  return answer["reaped"].text();
}

void Rig::forget(const std::string& id) {
  fleet_.erase(id);
  std::erase_if(calls_, [&](const auto& entry) { return entry.first.supervisor == id; });
}

std::string Rig::push(const Push& job) { return push_of_class("", job); }

std::string Rig::push_of_class(const std::string& job_class, const Push& job) {
  Strings arguments{job.handler, job.payload, "queue", job.queue, "priority", std::to_string(job.priority)};
  const auto option = [&](const char* name, bool given, const std::string& value) {
    if (given) arguments.insert(arguments.end(), {name, value});
  };
  option("group", !job.group.empty(), job.group);
  option("concurrency_group", !job.provider.empty(), job.provider);
  for (const auto& [name, amount] : {std::pair{"limit", job.limit}, {"cost", job.cost}, {"tokens", job.tokens}})
    option(name, amount.has_value(), std::to_string(amount.value_or(0)));
  option("delay", job.delay > 0 || !job.debounce.empty(), std::to_string(job.delay) + "ms");
  option("unique", !job.unique.empty(), job.unique);
  option("unique_for", job.unique_for > 0, std::to_string(job.unique_for) + "ms");
  option("expires", job.expires > 0, std::to_string(job.expires) + "ms");
  option("debounce", !job.debounce.empty(), job.debounce);
  option("max_delay", job.max_delay.has_value(), std::to_string(job.max_delay.value_or(0)) + "ms");
  option("order", !job.order.empty(), job.order);
  if (!job_class.empty()) arguments.insert(arguments.begin(), job_class);
  const Resp reply = try_call(job_class.empty() ? "push" : "test_push_of_class", arguments);
  expect(!reply.error || reply.error->starts_with("QUEUE_FULL"), reply.error.value_or(""));
  return reply.error ? "" : reply.parts.at(0);
}

JsonObject Rig::request_of(const Worker& worker) {
  Calls& calls = calls_[worker];
  JsonObject request;
  request.add("supervisor", worker.supervisor).add("worker", worker.number).add("clock", now_);
  return request.add("number", ++calls.last).add("confirmed", calls.confirmed);
}

ClaimRequest Rig::claimant(const std::string& id, int take, bool stale) const {
  const Supervisor& supervisor = fleet_.at(id);
  ClaimRequest request;
  request.policy = stale ? supervisor.policy_before_reload : supervisor.policy;
  request.usual = {take, take};
  request.strict = request.host_idle = true;
  request.peek = take > 2;
  if (!supervisor.queues.empty()) request.queues = supervisor.queues;
  return request;
}

std::set<std::string> Rig::recover(const Worker& worker, const Strings& known) {
  std::string cursor;
  while (true) {
    Strings arguments{request_of(worker).add("cursor", cursor).text()};
    arguments.insert(arguments.end(), known.begin(), known.end());
    const auto answer = JsonView::parse(call("recover", arguments).at(0));
    expect(!answer["lost"].truth(), "a live worker was told that it is lost");
    cursor = answer["cursor"].text();
    if (!cursor.empty()) continue;
    calls_[worker].confirmed = calls_[worker].last;
    std::set<std::string> taken;
    for (const JsonView& id : answer["taken"].elements()) taken.insert(id.text());
    return taken;
  }
}

std::vector<Taken> Rig::exchange(const Worker& worker, const std::vector<Outcome>& outcomes, int take) {
  const ClaimRequest claim = claimant(worker.supervisor, take);
  return exchange(worker, outcomes, take > 0 ? &claim : nullptr);
}

std::vector<Taken> Rig::claim_stale(const Worker& worker, int take) {
  const ClaimRequest claim = claimant(worker.supervisor, take, true);
  std::vector<Taken> taken = exchange(worker, {}, &claim);
  // A supervisor wakes its workers once they have the new config.
  fleet_.at(worker.supervisor).asleep = false;
  return taken;
}

std::vector<Taken> Rig::exchange(const Worker& worker, const std::vector<Outcome>& outcomes, const ClaimRequest* claim,
                                 ClaimAnswer* answered) {
  if (!calls_.contains(worker)) recover(worker, {});
  Strings arguments{""};
  JsonArray others;
  JsonObject notes;
  for (const Outcome& outcome : outcomes) {
    if (outcome.kind != "succeeded") {
      others.add(outcome_json(outcome));
      continue;
    }
    const std::string stamp = outcome.id.substr(0, stamp_length);
    arguments.insert(arguments.end(), {stamp, outcome.result});
    if (outcome.tokens) notes.add(stamp, outcome_json(outcome));
  }
  JsonObject request = request_of(worker).add("outcomes", others).add("notes", notes);
  if (claim != nullptr) request.add("claim", typed_json::write(*claim));
  arguments[0] = request.text();
  const Strings reply = call("exchange", arguments);
  const auto answer = decode_json<ClaimAnswer>(reply.at(0), UnknownKeys::refuse);
  Calls& calls = calls_[worker];
  calls.confirmed_before = std::exchange(calls.confirmed, calls.last);
  if (answered != nullptr) *answered = answer;
  std::vector<Taken> taken = taken_in(answer, reply);
  if (claim != nullptr) fleet_.at(worker.supervisor).asleep = taken.empty() && !answer.again;
  return taken;
}

std::set<std::string> Rig::lose_reply(const Worker& worker, const Strings& known) {
  calls_[worker].confirmed = calls_[worker].confirmed_before;
  const Strings refused =
      call("exchange", {request_of(worker).add("claim", typed_json::write(claimant(worker.supervisor, 1))).text()});
  expect(refused == Strings{R"({"recover":true})"}, "a call after a lost reply took effect");
  return recover(worker, known);
}

void Rig::release(const Worker& worker) {
  std::string cursor;
  do {
    JsonObject request;
    request.add("alive", JsonArray().add(1 - worker.number)).add("below", 2).add("kind", "died").add("cursor", cursor);
    cursor = call("release", {worker.supervisor, request.text()}).at(0);
  } while (!cursor.empty());
  calls_.erase(worker);
}

bool Rig::survey(const std::string& id) {
  for (int round = 0; round < max_rounds; ++round) {
    settle();
    const auto answer = JsonView::parse(call("survey", {encode_json(claimant(id, 1))}).at(0));
    if (!answer["claimable"].members().empty()) return true;
    fleet_.at(id).asleep = !answer["again"].exists();
    settle();
    if (fleet_.at(id).asleep) return false;
  }
  throw std::runtime_error("a survey that finds nothing keeps causing hints");
}

}  // namespace queue::rig
