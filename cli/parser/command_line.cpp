#include "cli/parser/command_line.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/output/output.hpp"
#include "cli/parser/help.hpp"
#include "config/passwords.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

using Words = std::vector<std::string>;

/// What stands in for a command when the words name none: the program itself, or a family such as "workflow".
Command family_of(std::string_view name) {
  if (!name.empty()) return {.name = name};
  return {.summary = "Runs jobs from Redis on an adaptive pool of workers, within limits and budgets",
          .examples = {"queue init", "queue push hello world", "queue work --once", "queue push --help"}};
}

std::vector<Flag> flags_of(const Command& command) {
  auto flags = command.flags;
  flags.insert(flags.end(), global_flags.begin(), global_flags.end());
  return flags;
}

template <class Flags>
const Flag* find_flag(const Flags& flags, std::string_view name) {
  const auto found = std::ranges::find(flags, name, &Flag::name);
  return found == flags.end() ? nullptr : &*found;
}

/// "--queue" for "--queue=mail".
std::string_view flag_name_in(std::string_view word) { return word.substr(0, word.find('=')); }

std::string_view first_word(std::string_view words) { return words.substr(0, words.find(' ')); }

/// Moves the command's name, which global flags may precede or interrupt, from `words` to `name`. After a throw,
/// `name` holds the words recognised so far, so that the error can point to their help.
void take_command_name(const std::vector<Command>& commands, Words& words, std::string& name) {
  for (std::size_t at = 0; at < words.size();) {
    const auto& word = words[at];
    if (word.starts_with('-')) {
      const auto* global = find_flag(global_flags, flag_name_in(word));
      if (global == nullptr && word != "-h") break;
      at += global != nullptr && !global->value.empty() && word == global->name ? 2 : 1;
      continue;
    }
    if (name.empty() && word == "help") {
      words[at] = "--help";
      continue;
    }
    std::vector<std::string_view> known;
    for (const Subcommand& each : subcommands_of(commands, name)) known.push_back(first_word(each.words));
    if (known.empty()) break;
    if (std::ranges::find(known, word) == known.end()) {
      throw InputError(fmt::format("unknown command {}{}", excerpt(hide_passwords(word)), did_you_mean(word, known)));
    }
    name += name.empty() ? word : ' ' + word;
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(at));
  }
}

/// Moves the known flags before any "--" out of `words`, each with its value. A switch has an empty value.
ByName<std::string> take_flags(Words& words, const std::vector<Flag>& flags) {
  ByName<Words> given;
  Words rest;
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    const auto* flag = find_flag(flags, flag_name_in(*word));
    if (flag == nullptr) {
      rest.push_back(*word);
      continue;
    }
    std::string& value = given[std::string(flag->name)].emplace_back();
    if (*word != flag->name) {
      if (flag->value.empty()) throw InputError(fmt::format("{} takes no value", flag->name));
      value = word->substr(flag->name.size() + 1);
    } else if (!flag->value.empty()) {
      if (++word == words.end() || find_flag(flags, flag_name_in(*word)) != nullptr) {
        throw InputError(fmt::format("{0} needs a value, as in {0} {1}", flag->name, flag->value));
      }
      value = *word;
    }
  }
  rest.insert(rest.end(), word, words.end());
  words = std::move(rest);

  ByName<std::string> values;
  for (const Flag& flag : flags) {
    const auto found = given.find(flag.name);
    if (found == given.end()) continue;
    const Words& all = found->second;
    // Repeating a flag with the same value is harmless, as when a wrapper script adds it too.
    if (std::ranges::count(all, all.front()) != std::ssize(all)) {
      throw InputError(fmt::format("{} is given more than once", flag.name));
    }
    values.emplace(flag.name, all.front());
  }
  return values;
}

/// A word with one dash is an operand, such as the payload -5, unless it is a flag that lacks its other dash.
bool looks_like_flag(const std::string& word, const std::vector<Flag>& flags) {
  const std::string name(flag_name_in(word));
  if (find_flag(flags, '-' + name) != nullptr) return true;
  return name.size() > 2 && name.starts_with("--") && name[2] != '-' && name.find_first_of(" \n") == std::string::npos;
}

[[noreturn]] void refuse_flag(const std::string& word, const Command& command, const std::vector<Flag>& flags) {
  const std::string name(flag_name_in(word));
  std::vector<std::string_view> known(flags.size());
  std::ranges::transform(flags, known.begin(), &Flag::name);
  auto advice = did_you_mean(name, known);
  if (advice.empty() && command.run == nullptr) advice = "; a command's own flags go after it";
  throw InputError(fmt::format("{} has no flag {}{}", title_of(command.name), excerpt(name), advice));
}

ByName<std::string> parse_words(const Command& command, Words words) {
  const auto flags = flags_of(command);
  auto values = take_flags(words, flags);
  auto operand = command.operands.begin();
  bool flags_ended = false;
  for (const auto& word : words) {
    if (!flags_ended && word == "--") {
      flags_ended = true;
    } else if (!flags_ended && word == "-h") {
      values.emplace("--help", "");
    } else if (!flags_ended && looks_like_flag(word, flags)) {
      refuse_flag(word, command, flags);
    } else if (operand == command.operands.end()) {
      throw InputError(fmt::format("unexpected argument {}", excerpt(hide_passwords(word))));
    } else if (operand->name.ends_with("...")) {
      values[std::string(operand->name)] += word + '\0';
    } else {
      values.emplace((operand++)->name, word);
    }
  }
  return values;
}

void check_complete(const Command& command, const Arguments& arguments) {
  if (command.run == nullptr) throw InputError(fmt::format("{} needs a command", title_of(command.name)));
  const auto demand = [&](const auto& parts) {
    for (const auto& part : parts) {
      if (part.required && !arguments.has(part.name)) {
        throw InputError(fmt::format("{} needs {}", title_of(command.name), part.name));
      }
    }
  };
  demand(command.operands);
  demand(command.flags);
}

}  // namespace

ExitStatus run_command_line(const std::vector<Command>& commands, std::vector<std::string> words) {
  if (words.empty()) {
    write_stderr(help_text(commands, family_of("")));
    return ExitStatus::bad_input;
  }
  std::string name;
  Command command;
  Arguments arguments({});
  try {
    take_command_name(commands, words, name);
    const auto found = std::ranges::find(commands, name, &Command::name);
    command = found == commands.end() ? family_of(name) : *found;
    arguments = Arguments(parse_words(command, std::move(words)));
    if (!arguments.has("--help") && !arguments.has("--version")) check_complete(command, arguments);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}\nSee `{} --help`.", error.what(), title_of(name)));
  }
  if (arguments.has("--help")) {
    print(help_text(commands, command));
  } else if (arguments.has("--version")) {
    print(arguments.json() ? "{\"version\":\"" QUEUE_VERSION "\"}\n" : "queue " QUEUE_VERSION "\n");
  } else {
    return command.run(arguments);
  }
  return ExitStatus::done;
}

}  // namespace queue
