// Looks through a source for the lists of its framework, whether or not a handler reads them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "process/event_loop.hpp"
#include "redis/plain_link.hpp"

namespace queue {

struct SurveyedList {
  std::string key;
  std::string prefix;  ///< the `source.prefix` under which a handler would read it
  std::string queue;
  std::int64_t jobs = 0;
};

struct ListSurvey {
  std::vector<ServerFacts> servers;  ///< each primary that allows INFO
  std::vector<SurveyedList> lists;   ///< that have jobs
  std::string gap;                   ///< why lists may be missing, if they may
};

/// Blocks, for a bounded number of short commands. Throws StoreError if the source cannot be used.
[[nodiscard]] ListSurvey survey_lists(EventLoop& loop, PlainLink& link, const HandlerConfig& handler);

}  // namespace queue
