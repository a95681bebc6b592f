#include "redis/link.hpp"

#include <algorithm>
#include <charconv>
#include <deque>
#include <utility>

#include <fmt/core.h>

#include "core/log.hpp"
#include "core/random.hpp"
#include "redis/dialer.hpp"
#include "redis/subscription.hpp"

namespace queue {
namespace {

/// What to send in place of `command` under the library that the objection keeps. Null if that cannot serve it.
WireBytes translated(const WireBytes& command, const Objection& objection) {
  RespReader reader;
  reader.feed(*command);
  std::vector<std::string> words = reader.next().value_or(Resp{}).parts;
  if (words.at(0) != "FCALL") return command;
  auto bytes = objection.translate(std::move(words));
  return bytes ? std::make_shared<const std::string>(std::move(*bytes)) : nullptr;
}

}  // namespace

// Each callback is posted to the loop as an event of its own, so it may safely throw or destroy the Link.
class Link::Session : public std::enable_shared_from_this<Session> {
 public:
  Session(EventLoop& loop, const RedisConfig& redis, const FunctionLibrary& library, LinkOptions options)
      : loop_(loop),
        redis_(redis),
        library_(library),
        options_(options),
        key_(namespace_key(redis)),
        dialer_(loop, redis, &library, options,
                {.on_ready = [this] { send_waiting(); }, .on_lost = [this](const StoreError& error) { fail(error); }}) {
  }

  [[nodiscard]] const std::string& describe() const { return dialer_.describe(); }

  template <class Arguments>
  void call(std::string_view function, const Arguments& arguments, bool replicated, OnReply on_reply) {
    const std::string name = library_.prefix + std::string(function);
    submit(encode_command({"FCALL", name, "1", key_}, arguments), std::move(on_reply), replicated);
  }

  void submit(std::string command, OnReply on_reply, bool replicated = false) {
    Call& call = calls_.emplace_back(
        Call{std::make_shared<const std::string>(std::move(command)), std::move(on_reply), replicated});
    if (dialer_.connection() == nullptr) {
      dialer_.open();
    } else if (!retiring_) {
      send(call);
    }
  }

  void subscribe(std::string_view topic, std::function<void(std::string_view)> on_message, Action on_listening) {
    const auto pass_on = [this, on_message = std::move(on_message)](std::string message) {
      post([on_message, message = std::move(message)] { on_message(message); });
    };
    subscription_ =
        std::make_unique<Subscription>(loop_, redis_, library_, options_, fmt::format("{}:{}", key_, topic), pass_on,
                                       [this, on_listening = std::move(on_listening)] { post(on_listening); });
  }

 private:
  struct Call {
    WireBytes command;
    OnReply on_reply;
    bool replicated = false;
    int repeats = 0;
    bool answered = false;
    StoreReply reply;
  };

  static constexpr int max_repeats = 3;
  static constexpr Duration auto_replica_patience = 1s;

  void post(Action action) {
    loop_.post([alive = weak_from_this(), action = std::move(action)] {
      if (action && !alive.expired()) action();
    });
  }

  void send_waiting() {
    for (Call& call : calls_) {
      if (!call.answered) send(call);
    }
  }

  void send(Call& call) {
    ++in_flight_;
    WireBytes command = call.command;
    if (const auto& objection = dialer_.objection()) {
      command = translated(command, *objection);
      if (!command) return turn_down(call, objection->refusal);
    }
    dialer_.connection()->send(std::move(command), [this, &call](Resp reply) {
      call.reply.parts = std::move(reply.parts);
      if (reply.error) {
        refused(call, classify_error_reply(*reply.error));
      } else if (call.replicated && replicas_wanted() > 0) {
        await_replicas(call);
        return;
      } else {
        answer(call);
      }
      reply_arrived();
    });
  }

  // The PING holds the call's place among the replies. The next call finds out on a new connection how things stand.
  void turn_down(Call& call, const StoreRefusal& refusal) {
    dialer_.connection()->send(encode_command({"PING"}), [this, &call, refusal](const Resp&) {
      retiring_ = true;
      answer(call, dialer_.explain(refusal));
      reply_arrived();
    });
  }

  [[nodiscard]] int replicas_wanted() const {
    return redis_.wait_replicas.value_or(dialer_.replicas() > 0 && !gave_up_on_replicas_ ? 1 : 0);
  }

  void await_replicas(Call& call) {
    const int wanted = replicas_wanted();
    const Duration longest = options_.timeout / 2;
    const Duration patience = redis_.wait_replicas ? longest : std::min(auto_replica_patience, longest);
    // WAIT covers only this connection's writes, and the repeat of a push may make none, so here is one to wait for.
    const std::vector commands{encode_command({"HSET", key_ + ":meta", "replicated", "1"}),
                               encode_command({"WAIT", std::to_string(wanted), std::to_string(whole_ms(patience))})};
    dialer_.connection()->send_all(commands, [this, &call, wanted, patience](const std::vector<Resp>& replies) {
      const Resp& wait = replies.back();
      int confirmed = 0;
      for (const std::string& count : wait.parts) std::from_chars(count.data(), count.data() + count.size(), confirmed);
      if (confirmed >= wanted) {
        answer(call);
      } else if (wait.error) {
        wait_refused(call, classify_error_reply(*wait.error));
      } else {
        too_few_replicas(call, confirmed, patience);
      }
      reply_arrived();
    });
  }

  void wait_refused(Call& call, const StoreRefusal& refusal) {
    // A primary that is demoted meanwhile may have lost the write, so that is a fault under "auto" too.
    if (redis_.wait_replicas || refusal.fault == StoreFault::unreachable) return refused(call, refusal);
    gave_up_on_replicas_ = true;
    answer(call);
  }

  void too_few_replicas(Call& call, int confirmed, Duration waited) {
    if (redis_.wait_replicas) {
      const std::string message = fmt::format(
          "only {} of the {} replicas that redis.wait_replicas asks for confirmed the write to {} within {}; the "
          "primary has it, so it may take effect",
          confirmed, *redis_.wait_replicas, describe(), format_duration(waited));
      return answer(call, StoreError(StoreFault::unreachable, message));
    }
    if (!std::exchange(gave_up_on_replicas_, true)) {
      log::warn("no replica confirmed the write; the primary has it, but a failover could lose it",
                {{"store", describe()}, {"waited", format_duration(waited)}});
    }
    answer(call);
  }

  // A passing fault is mended by a new connection, which finds the primary and loads the library.
  void refused(Call& call, const StoreRefusal& refusal) {
    using Kind = StoreRefusal::Kind;
    const bool did_not_run =
        refusal.kind == Kind::no_function || refusal.kind == Kind::unmigrated || refusal.kind == Kind::moved;
    if (did_not_run || refusal.fault == StoreFault::unreachable) retiring_ = true;
    if (!did_not_run || ++call.repeats > max_repeats) answer(call, dialer_.explain(refusal));
  }

  void reply_arrived() {
    if (--in_flight_ > 0 || !std::exchange(retiring_, false)) return;
    dialer_.close();
    if (!std::ranges::all_of(calls_, &Call::answered)) dialer_.open();
  }

  void fail(const StoreError& error) {
    in_flight_ = 0;
    retiring_ = false;
    for (Call& call : calls_) {
      if (!call.answered) answer(call, error);
    }
  }

  void answer(Call& call, std::optional<StoreError> error = std::nullopt) {
    if (error) call.reply = {.error = std::move(error)};
    call.command.reset();
    call.answered = true;
    if (&call == &calls_.front()) deliver_soon();
  }

  void deliver_soon() {
    loop_.post([weak = weak_from_this()] {
      auto session = weak.lock();
      if (!session) return;
      Call call = std::move(session->calls_.front());
      session->calls_.pop_front();
      if (!session->calls_.empty() && session->calls_.front().answered) session->deliver_soon();
      session.reset();
      if (call.on_reply) call.on_reply(std::move(call.reply));
    });
  }

  EventLoop& loop_;
  RedisConfig redis_;
  const FunctionLibrary& library_;
  LinkOptions options_;
  std::string key_;
  std::deque<Call> calls_;
  std::size_t in_flight_ = 0;
  bool retiring_ = false;  ///< the connection gets no more calls, and is closed once those in flight are answered
  bool gave_up_on_replicas_ = false;  ///< under "auto", so that a bulk push pays for a stuck replica once
  Dialer dialer_;
  std::unique_ptr<Subscription> subscription_;
};

Link::Link(EventLoop& loop, const RedisConfig& redis, const FunctionLibrary& library, LinkOptions options)
    : session_(std::make_shared<Session>(loop, redis, library, options)) {}

Link::~Link() = default;

void Link::call(std::string_view function, const std::vector<std::string>& arguments, OnReply on_reply) {
  session_->call(function, arguments, false, std::move(on_reply));
}

void Link::call_with_views(std::string_view function, std::span<const std::string_view> arguments, OnReply on_reply) {
  session_->call(function, arguments, false, std::move(on_reply));
}

void Link::call_replicated(std::string_view function, const std::vector<std::string>& arguments, OnReply on_reply) {
  session_->call(function, arguments, true, std::move(on_reply));
}

void Link::subscribe(std::string_view topic, std::function<void(std::string_view)> on_message, Action on_listening) {
  session_->subscribe(topic, std::move(on_message), std::move(on_listening));
}

void Link::inspect(std::function<void(FactsReply)> on_facts) {
  const auto found = std::make_shared<FactsReply>();
  // The PING goes last and alone, on a connection that is up, so that only the round trip is timed.
  const auto time_a_ping = [this, found, on_facts = std::move(on_facts)] {
    if (found->error) {
      on_facts(*found);
      return;
    }
    session_->submit(encode_command({"PING"}), [found, on_facts, sent = Clock::now()](const StoreReply&) {
      found->facts.round_trip = elapsed(sent, Clock::now());
      on_facts(*found);
    });
  };
  session_->submit(encode_command({"INFO"}), [found](StoreReply info) {
    found->error = std::move(info.error);
    if (!info.parts.empty()) found->facts = parse_server_info(info.parts.front());
  });
  session_->submit(encode_command({"CONFIG", "GET", "appendfsync"}), [found](const StoreReply& setting) {
    if (setting.parts.size() == 2) found->facts.append_fsync = setting.parts.back();
  });
  session_->submit(encode_command({"CONFIG", "GET", "save"}), [found, time_a_ping](const StoreReply& setting) {
    if (setting.parts.size() == 2) found->facts.takes_snapshots = !setting.parts.back().empty();
    time_a_ping();
  });
}

void Link::count_clients(std::function<void(FactsReply)> on_facts) {
  session_->submit(encode_command({"INFO", "clients"}), [on_facts = std::move(on_facts)](StoreReply info) {
    on_facts({parse_server_info(info.parts.empty() ? "" : info.parts.front()), std::move(info.error)});
  });
}

std::string Link::describe() const { return session_->describe(); }

Duration reconnect_pause(int failures) {
  const Duration longest = std::min<Duration>(50ms * (1 << std::clamp(failures - 1, 0, 5)), 1s);
  return std::chrono::duration_cast<Duration>(longest * (1 + random_fraction()) / 2);
}

}  // namespace queue
