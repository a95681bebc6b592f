#include "frameworks/detect/procfile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/passwords.hpp"
#include "config/redis_url.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::size_t max_procfile_line_bytes = 8192;
constexpr std::size_t max_procfile_workers = 100;

std::vector<std::string> unquoted_words(std::string_view line) {
  std::vector<std::string> words;
  for (const std::string_view part : split(line, ' ')) {
    std::string word(trimmed(part));
    std::erase_if(word, [](char each) { return each == '"' || each == '\''; });
    if (!word.empty()) words.push_back(std::move(word));
  }
  return words;
}

bool is_shell_name(std::string_view text) {
  return is_plain_word(text) && text.find_first_of("-./:,=@+") == std::string_view::npos;
}

/// The NAME of `NAME=value`; empty for any other word.
std::string assigned_name(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  return std::string(name.size() < word.size() && is_shell_name(name) ? name : "");
}

bool is_url_without_password(std::string_view text) {
  try {
    return !parse_redis_url(text).has_login();
  } catch (const InputError&) {
    return false;
  }
}

/// Any variable's value may, unless it is known not to. An option tells by its name.
bool may_be_secret(const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  const std::string value = word.substr(std::min(name.size() + 1, word.size()));
  if (!shell_variable(value).empty()) return false;
  if (name.starts_with("--")) {
    return std::ranges::any_of(std::array{"pass", "pwd", "auth", "secret", "token", "key", "dsn"},
                               [&](const char* part) { return lowercase(name).find(part) != std::string::npos; });
  }
  constexpr std::array harmless{"APP_ENV",           "RACK_ENV",    "RAILS_ENV",    "RAILS_MAX_THREADS",
                                "MALLOC_ARENA_MAX",  "DB_POOL",     "C_FORCE_ROOT", "DJANGO_SETTINGS_MODULE",
                                "PYTHONUNBUFFERED",  "REDIS_QUEUE", "REDIS_PORT",   "REDIS_DB",
                                "QUEUE_CONNECTION",  "LANG",        "TZ",           "memory_limit",
                                "max_execution_time"};
  const bool is_assignment = name.size() < word.size() && !name.starts_with('-');
  return is_assignment && std::ranges::count(harmless, name) == 0 && !is_url_without_password(value);
}

/// Of the word that the line starts with, quotes included; 0 if it takes a shell to tell.
std::size_t shell_word_length(std::string_view line) {
  char quote = '\0';
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char each = line[at];
    if (quote != '\'' && std::string_view("\\`(;&|\t").find(each) != std::string_view::npos) return 0;
    if (quote == '\0' && each == ' ') return at;
    if (each == quote || (quote == '\0' && (each == '"' || each == '\''))) quote = quote == '\0' ? each : '\0';
  }
  return 0;
}

/// Leaves out those of the assignments before the program that may be secret, and adds their names to `left_out`.
std::string without_secret_variables(std::string_view line, std::vector<std::string>& left_out) {
  std::string kept;
  for (std::size_t length = 0; (length = shell_word_length(line)) > 0; line = trimmed(line.substr(length))) {
    const std::string_view word = line.substr(0, length);
    const std::string name = assigned_name(word);
    if (name.empty() && word != "env" && word != "exec") break;
    if (may_be_secret(fmt::format("{}", fmt::join(unquoted_words(word), " ")))) {
      left_out.push_back(name);
    } else {
      kept.append(word).append(" ");
    }
  }
  return kept.append(line);
}

}  // namespace

ProcfileWorkers choose_worker(Project& project, std::initializer_list<std::string_view> endings,
                              DetectedApplication& application) {
  ProcfileWorkers workers;
  auto& others = workers.others;
  const std::string procfile = project.read("Procfile");
  for (const std::string_view line : split(procfile, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos || !is_plain_word(line.substr(0, colon))) continue;
    if (line.size() > max_procfile_line_bytes || others.size() == max_procfile_workers) continue;
    WorkerLine worker{std::string(line.substr(0, colon)), std::string(trimmed(line.substr(colon + 1)))};
    worker.words = unquoted_words(worker.line);
    const auto is_there = [&](std::string_view ending) {
      return std::ranges::any_of(worker.words, [&](const std::string& word) { return word.ends_with(ending); });
    };
    if (std::ranges::all_of(endings, is_there)) others.push_back(std::move(worker));
  }
  if (others.empty()) return workers;
  auto chosen = std::ranges::find(others, "worker", &WorkerLine::name);
  if (chosen == others.end()) chosen = others.begin();
  workers.chosen = std::move(*chosen);
  others.erase(chosen);
  for (const std::string& word : workers.chosen.words) {
    if (const std::string name = assigned_name(word); !name.empty()) project.assign(name, word.substr(name.size() + 1));
  }
  for (const WorkerLine& other : others) {
    application.cautions.push_back(
        fmt::format("The Procfile's {} was left out. Keep it running, or give it a handler of its own.", other.name));
  }
  return workers;
}

std::vector<std::string> option_values(const WorkerLine& worker, std::initializer_list<std::string_view> names) {
  std::vector<std::string> values;
  for (auto word = worker.words.begin(); word != worker.words.end(); ++word) {
    for (const std::string_view name : names) {
      const std::string joined = std::string(name) + (name.starts_with("--") ? "=" : "");
      if (*word == name) {
        if (word + 1 != worker.words.end()) values.push_back(word[1]);
      } else if (word->starts_with(joined)) {
        values.push_back(word->substr(joined.size()));
      }
    }
  }
  return values;
}

std::vector<std::string> option_items(const WorkerLine& worker, std::initializer_list<std::string_view> names) {
  std::vector<std::string> items;
  for (const std::string& list : option_values(worker, names)) {
    for (const std::string_view item : split(list, ',')) items.emplace_back(item);
  }
  return items;
}

std::string_view shell_variable(std::string_view word) {
  if (!word.starts_with('$')) return {};
  word.remove_prefix(1);
  if (word.starts_with('{') && word.ends_with('}')) word = word.substr(1, word.size() - 2);
  return is_shell_name(word) ? word : std::string_view();
}

bool adopt_command(const WorkerLine& worker, DetectedApplication& application) {
  std::vector<std::string> left_out;
  const std::string line = without_secret_variables(worker.line, left_out);
  const std::vector<std::string> words = unquoted_words(line);
  if (words.empty()) return false;
  if (hide_passwords(line) != line || std::ranges::any_of(words, may_be_secret)) {
    application.cautions.push_back(
        fmt::format("The Procfile's {} may hold a secret, so it was not copied. Compare it with command, and export "
                    "the variables that it sets.",
                    worker.name));
    return false;
  }
  if (!left_out.empty()) {
    application.cautions.push_back(
        fmt::format("Export {} as the Procfile's {} has them. They may be secret, so they were not copied.",
                    fmt::join(left_out, ", "), worker.name));
  }
  const bool is_plain =
      std::ranges::all_of(split(line, ' '), [](auto word) { return word.empty() || is_plain_word(word); }) &&
      words.front().find('=') == std::string::npos && words.front() != "exec";
  application.command = is_plain ? words : std::vector<std::string>{"/bin/sh", "-c", line};
  application.guesses.push_back(fmt::format("command: the Procfile's {}", worker.name));
  return true;
}

}  // namespace queue
