// One detector for each framework, and the choices that they make alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frameworks/detect/application.hpp"
#include "frameworks/detect/procfile.hpp"
#include "frameworks/detect/project.hpp"

namespace queue {

// Each throws InputError if the project has no such application.
void detect_sidekiq(Project& project, DetectedApplication& application);
void detect_celery(Project& project, DetectedApplication& application);
void detect_laravel(Project& project, DetectedApplication& application);

struct QueueClues {
  std::vector<std::string> served;  ///< what the application's worker is told to read
  std::string served_in;            ///< the file that tells it
  std::string default_queue;
  std::vector<std::string> declared;   ///< for the application's own jobs
  std::vector<std::string> mentioned;  ///< in any other way, so perhaps another program's list
  std::vector<std::string> of_others;  ///< what the Procfile's other workers read

  void declare(const std::vector<std::string>& names) { declared.insert(declared.end(), names.begin(), names.end()); }
};

/// We empty each queue that we take, so one that may be another's is only pointed out.
void choose_queues(const QueueClues& clues, DetectedApplication& application);

struct RedisClues {
  std::vector<std::string> variables;  ///< that the application takes its URL from; the first that is set wins
  std::string fallback;                ///< its URL if none is
  ByName<std::string> parts;           ///< "host", "port" and "db", where they are given beside the URL
  bool is_partial = false;             ///< the application has more to say than these clues hold
};

/// Adds what an expression of Ruby or Python, such as ENV.fetch("REDIS_URL", "redis://localhost"), gives away.
void add_redis_clues(Tokens expression, RedisClues& clues);

void choose_redis(const Project& project, const RedisClues& clues, DetectedApplication& application);

/// "${NAME}", with a caution if this environment lacks it.
[[nodiscard]] std::string use_variable(const Project& project, const std::string& name,
                                       DetectedApplication& application);

/// Takes a whole number that can be a concurrency.
bool adopt_concurrency(std::string_view digits, std::string_view origin, DetectedApplication& application);

}  // namespace queue
