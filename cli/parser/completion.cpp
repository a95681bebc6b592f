#include <fmt/format.h>

#include <algorithm>

#include "cli/parser/command_line.hpp"
#include "cli/parser/describe.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

/// What may follow some words, such as "queue" or "queue sizing".
struct Offers {
  ByName<std::string_view> commands;  ///< with their summaries
  std::vector<Flag> flags{global_flags.begin(), global_flags.end()};
  std::vector<Operand> operands;
};

ByName<Offers> offers_of(const std::vector<Command>& commands) {
  ByName<Offers> all;
  for (const Command& command : commands) {
    std::string words = "queue";
    for (const auto word : split(command.name, ' ')) {
      std::string_view& summary = all[words].commands[std::string(word)];
      words += fmt::format(" {}", word);
      if (words == fmt::format("queue {}", command.name)) summary = command.summary;
    }
    Offers& own = all[words];
    own.flags.insert(own.flags.begin(), command.flags.begin(), command.flags.end());
    own.operands = command.operands;
  }
  return all;
}

/// "a b c" for a flag whose help is "a, b or c"; else empty.
std::string choices_of(const Flag& flag) {
  std::vector<std::string_view> words = split(flag.help, ' ');
  if (words.size() < 3 || words[words.size() - 2] != "or") return "";
  words.erase(words.end() - 2);
  if (!std::all_of(words.begin(), words.end() - 2, [](std::string_view word) { return word.ends_with(','); }))
    return "";
  std::string choices = fmt::format("{}", fmt::join(words, " "));
  std::erase(choices, ',');
  return choices;
}

/// The arguments that make compgen offer the values of a flag or operand; empty for free text.
std::string bash_values(std::string_view value, const std::string& choices = "") {
  if (value == "FILE") return "-f";
  if (value == "DIR") return "-d";
  return choices.empty() ? "" : fmt::format("-W '{}'", choices);
}

std::string zsh_values(std::string_view value, const std::string& choices = "") {
  if (value == "FILE") return "_files";
  if (value == "DIR") return "_files -/";
  return choices.empty() ? " " : fmt::format("({})", choices);
}

/// Escapes a description for a single-quoted spec of zsh's _arguments.
std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char each : text) {
    if (std::string_view("[]:\\$`\"").find(each) != std::string_view::npos) escaped += '\\';
    escaped += each == '\'' ? std::string("'\\''") : std::string(1, each);
  }
  return escaped;
}

std::string zsh_function(std::string words, const Offers& offers) {
  std::ranges::replace(words, ' ', '_');
  std::string specs;
  for (const Flag& flag : offers.flags) {
    specs += fmt::format(
        " \\\n    '{}{}[{}]{}'", flag.name, flag.value.empty() ? "" : "=", zsh_text(flag.help),
        flag.value.empty() ? "" : fmt::format(":{}:{}", flag.value, zsh_values(flag.value, choices_of(flag))));
  }
  for (const Operand& operand : offers.operands) {
    specs += fmt::format(" \\\n    '{}:{}:{}'", operand.name.ends_with("...") ? "*" : "", operand.name,
                         zsh_values(operand.name));
  }
  if (offers.commands.empty()) return fmt::format("_{}() {{\n  _arguments -S{}\n}}\n\n", words, specs);
  std::string commands;
  for (const auto& [name, summary] : offers.commands) {
    commands += fmt::format("\n    '{}:{}'", name, zsh_text(summary));
  }
  return fmt::format(R"(_{0}() {{
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  local -a names=({2})
  _arguments -C{1} \
    '(-): :->command' '(-)*:: :->rest' && return
  case $state in
    command) _describe command names ;;
    rest) (( $+functions[_{0}_$words[1]] )) && _{0}_$words[1] ;;
  esac
}}

)",
                     words, specs, commands);
}

constexpr std::string_view bash_frame = R"(# bash completion for queue

_queue() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} flag=${{COMP_WORDS[COMP_CWORD - 1]}} name=queue at offer
  # Bash splits --flag=value into three words.
  [[ $word != = ]] || word=
  [[ $flag != = ]] || flag=${{COMP_WORDS[COMP_CWORD - 2]}}
  for ((at = 1; at < COMP_CWORD; at++)); do
    case ${{COMP_WORDS[at - 1]}} in {valued}=) continue ;; esac
    case "$name ${{COMP_WORDS[at]}}" in
      {names}) name+=" ${{COMP_WORDS[at]}}" ;;
    esac
  done
  case "$name $flag" in
{values}    *)
      case "$name ${{word:0:1}}" in
{words}      esac
      ;;
  esac
  COMPREPLY=()
  ((${{#offer[@]}})) || return 0
  [[ $offer == -W ]] || compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "${{offer[@]}}" -- "$word")
}}

complete -F _queue queue
)";

}  // namespace

std::string bash_completion(const std::vector<Command>& commands) {
  std::string valued;
  for (const Flag& flag : global_flags) valued += flag.value.empty() ? "" : fmt::format("{} | ", flag.name);
  std::vector<std::string> names;
  std::string values;
  std::string words;
  for (const auto& [name, offers] : offers_of(commands)) {
    names.push_back(fmt::format("'{}'", name));
    std::vector<std::string_view> flags;
    for (const Flag& flag : offers.flags) {
      flags.push_back(flag.name);
      if (flag.value.empty()) continue;
      values += fmt::format("    '{} {}') offer=({}) ;;\n", name, flag.name, bash_values(flag.value, choices_of(flag)));
    }
    std::string followers;
    for (const auto& follower : offers.commands) followers += follower.first + ' ';
    const std::string_view operand = offers.operands.empty() ? "" : offers.operands.front().name;
    words += fmt::format("        '{0} -') offer=(-W '{1}') ;;\n        '{0} ' | '{0} '?) offer=({2}) ;;\n", name,
                         fmt::join(flags, " "), bash_values(operand, followers));
  }
  return fmt::format(bash_frame, fmt::arg("valued", valued), fmt::arg("names", fmt::join(names, " | ")),
                     fmt::arg("values", values), fmt::arg("words", words));
}

std::string zsh_completion(const std::vector<Command>& commands) {
  std::string script = "#compdef queue\n\n";
  for (const auto& [words, offers] : offers_of(commands)) script += zsh_function(words, offers);
  return script + "_queue \"$@\"\n";
}

}  // namespace queue
