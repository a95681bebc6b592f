#include "redis/refusal.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/text.hpp"

namespace queue {
namespace {

struct KnownError {
  std::string_view start;
  StoreFault fault;
  std::string_view cause;  ///< empty: the server's own words
  StoreRefusal::Kind kind = StoreRefusal::Kind::other;
};

constexpr std::string_view is_a_replica = "it is a read-only replica (READONLY)";
constexpr std::string_view is_migrating = "the namespace's Cluster slot is being migrated";

constexpr std::array known_errors{
    KnownError{"QUEUE_INPUT", StoreFault::input, "", StoreRefusal::Kind::ours},
    KnownError{"QUEUE_STATE", StoreFault::state, "", StoreRefusal::Kind::ours},
    KnownError{"QUEUE_FULL", StoreFault::full, "", StoreRefusal::Kind::ours},
    KnownError{"QUEUE_FORMAT", StoreFault::unfit, "", StoreRefusal::Kind::ours},
    KnownError{"QUEUE_UNMIGRATED", StoreFault::unreachable, "its data is still being migrated",
               StoreRefusal::Kind::unmigrated},
    KnownError{"Function not found", StoreFault::broken, "it lacks a function of this release",
               StoreRefusal::Kind::no_function},
    KnownError{"MOVED ", StoreFault::unreachable, "its Cluster nodes disagree on who has the namespace's slot",
               StoreRefusal::Kind::moved},
    KnownError{"LOADING", StoreFault::unreachable, "it is still loading its data (LOADING)",
               StoreRefusal::Kind::loading},
    // Following an ASK would run a function on a node that has only some of the keys.
    KnownError{"ASK ", StoreFault::unreachable, is_migrating},
    KnownError{"TRYAGAIN", StoreFault::unreachable, is_migrating},
    KnownError{"READONLY", StoreFault::unreachable, is_a_replica},
    KnownError{"Can not run script with write flag on readonly replica", StoreFault::unreachable, is_a_replica},
    KnownError{"BUSY ", StoreFault::unreachable, "it is busy with another client's script (BUSY)"},
    KnownError{"CLUSTERDOWN", StoreFault::unreachable, ""},
    KnownError{"MASTERDOWN", StoreFault::unreachable, ""},
    KnownError{"MISCONF", StoreFault::unreachable, "it cannot write to its disk (MISCONF); its log says why"},
    KnownError{"NOREPLICAS", StoreFault::unreachable, "it has fewer replicas than min-replicas-to-write (NOREPLICAS)"},
    KnownError{"UNBLOCKED", StoreFault::unreachable, ""},
    KnownError{"max number of clients", StoreFault::unreachable, "it has all the clients that maxclients allows"},
    KnownError{"OOM ", StoreFault::out_of_memory,
               "it is out of memory; raise its maxmemory, or let jobs finish or purge them"},
    KnownError{"NOAUTH", StoreFault::denied, "it needs a password, as in redis://:password@host (NOAUTH)"},
    KnownError{"WRONGPASS", StoreFault::denied, "the password or user name is wrong, or the user is off (WRONGPASS)"},
    KnownError{"DENIED", StoreFault::denied, "it is in protected mode, which admits only local clients"},
    KnownError{"NOPERM", StoreFault::denied, ""},
    KnownError{"The user executing the script", StoreFault::denied, ""},
    KnownError{"ACL failure in script", StoreFault::denied, ""},
};

std::string_view refusal_verb(StoreFault fault) {
  switch (fault) {
    case StoreFault::unreachable: return "cannot reach";
    case StoreFault::denied: return "no access to";
    case StoreFault::out_of_memory: return "cannot write to";
    case StoreFault::unfit: return "cannot use";
    case StoreFault::awaits_upgrade: return "cannot yet use";
    default: return "error from";
  }
}

ExitStatus exit_status_of(StoreFault fault) {
  if (fault == StoreFault::input) return ExitStatus::bad_input;
  return fault == StoreFault::state ? ExitStatus::failed : ExitStatus::store;
}

}  // namespace

StoreError::StoreError(StoreFault fault, const std::string& message)
    : Error(exit_status_of(fault), message), fault_(fault) {}

StoreRefusal classify_error_reply(std::string_view text) {
  // An error that a function passes on gets the prefix once more.
  while (text.starts_with("ERR ")) text.remove_prefix(4);
  const auto* known =
      std::ranges::find_if(known_errors, [text](const KnownError& each) { return text.starts_with(each.start); });
  if (known == known_errors.end()) return {StoreFault::broken, printable(text)};

  if (known->kind == StoreRefusal::Kind::ours) {
    text.remove_prefix(std::min(text.find_first_not_of(": ", known->start.size()), text.size()));
    // Redis adds the place in the source to an error that a function raises.
    text = text.substr(0, text.rfind(" script: queue_"));
  }
  StoreRefusal refusal{known->fault, printable(known->cause.empty() ? text : known->cause), known->kind};
  if (known->kind == StoreRefusal::Kind::moved) refusal.moved_to = text.substr(text.rfind(' ') + 1);
  return refusal;
}

StoreError explain_refusal(const StoreRefusal& refusal, std::string_view store_name) {
  if (refusal.kind == StoreRefusal::Kind::ours) return {refusal.fault, refusal.cause};
  return {refusal.fault, fmt::format("{} {}: {}", refusal_verb(refusal.fault), store_name, refusal.cause)};
}

}  // namespace queue
