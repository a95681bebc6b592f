#include "config/worker_command.hpp"

#include <algorithm>
#include <array>

namespace queue {
namespace {

struct WorkerSyntax {
  std::string_view interpreter;
  std::string_view letters_with_value;
  std::array<std::string_view, 2> words_with_value;
  std::string_view letters_against_shim;
  std::array<std::string_view, 2> words_against_shim;  ///< in a flag, or in its value
  std::string_view program;
  std::string_view subcommand;
};

/// In the order of `Framework`. Python's -m is left out, as its value is the program.
constexpr std::array worker_syntaxes{
    WorkerSyntax{"ruby", "CEIr", {}, "", {"--disable=rubyopt", "--disable-rubyopt"}, "sidekiq", ""},
    WorkerSyntax{"python", "WX", {}, "EIS", {}, "celery", "worker"},
    WorkerSyntax{
        "php", "cd", {"--define", "--php-ini"}, "n", {"--no-php-ini", "auto_prepend_file="}, "artisan", "queue:work"},
};

std::string_view program_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Takes one flag off `words`, with its value. Returns what in them is against the shim.
std::string_view take_interpreter_flag(const WorkerSyntax& syntax, std::span<const std::string_view>& words) {
  const std::string_view flag = words.front();
  words = words.subspan(1);
  std::string_view rest = flag;
  bool value_follows = std::ranges::count(syntax.words_with_value, flag) > 0;
  if (!flag.starts_with("--")) {
    const std::size_t value_letter = std::min(flag.find_first_of(syntax.letters_with_value), flag.size());
    if (flag.find_first_of(syntax.letters_against_shim) < value_letter) return flag;
    rest = flag.substr(std::min(value_letter + 1, flag.size()));
    value_follows = value_letter + 1 == flag.size();
  }
  if (value_follows && !words.empty()) {
    rest = words.front();
    words = words.subspan(1);
  }
  const auto is_in_it = [&](std::string_view word) {
    return !word.empty() && rest.find(word) != std::string_view::npos;
  };
  return std::ranges::any_of(syntax.words_against_shim, is_in_it) ? rest : "";
}

}  // namespace

std::optional<WorkerCommand> parse_worker_command(Framework framework, std::span<const std::string_view> words) {
  const WorkerSyntax& syntax = worker_syntaxes.at(static_cast<std::size_t>(framework));
  if (words.empty() || !program_name(words.front()).starts_with(syntax.interpreter)) return std::nullopt;
  words = words.subspan(1);
  WorkerCommand command;
  while (!words.empty() && words.front().starts_with('-')) {
    if (const auto flag = take_interpreter_flag(syntax, words); !flag.empty()) command.flag_against_shim = flag;
  }
  if (words.size() > 2 && program_name(words[0]) == "bundle" && words[1] == "exec") words = words.subspan(2);
  if (words.empty() || program_name(words.front()) != syntax.program) return std::nullopt;
  if (!syntax.subcommand.empty() && std::ranges::find(words, syntax.subcommand) == words.end()) return std::nullopt;
  return command;
}

}  // namespace queue
