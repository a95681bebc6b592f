#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "frameworks/detect/detectors.hpp"

namespace queue {
namespace {

struct SidekiqSettings {
  std::vector<std::string> queues;
  std::string concurrency;
  bool has_require = false;
};

/// "5" of `<%= ENV.fetch("THREADS") { 5 } %>`.
std::string last_number_in(std::string_view text) {
  constexpr std::string_view digits = "0123456789";
  text = text.substr(0, text.find_last_of(digits) + 1);
  return std::string(text.substr(text.find_last_not_of(digits) + 1));
}

/// Of `a`, `[a, 2]` or `[[a, 2], "b"]`. A number is a weight.
void add_yaml_queues(std::string_view text, std::vector<std::string>& queues) {
  if (text.find("<%") != std::string_view::npos) return;
  for (const std::string_view part : split(text, ',')) {
    std::string name(part);
    std::erase_if(name, [](char each) { return std::string_view("[]\"' ").find(each) != std::string_view::npos; });
    if (name.starts_with('-') || name.starts_with(':')) name.erase(0, 1);
    if (name.find_first_not_of("0123456789") != std::string::npos) queues.push_back(std::move(name));
  }
}

/// The section of `environment` wins over the top level.
SidekiqSettings read_sidekiq_yaml(std::string_view text, std::string_view environment) {
  ByName<SidekiqSettings> sections;
  std::string section;
  bool in_queues = false;
  for (std::string_view line : split(text, '\n')) {
    const bool is_top = !line.starts_with(' ');
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty() || line.starts_with("---") || line.starts_with("<%")) continue;
    if (line.starts_with('-') || line.starts_with('[')) {
      if (in_queues) add_yaml_queues(line.substr(1), sections[section].queues);
      continue;
    }
    if (line.starts_with(':')) line.remove_prefix(1);
    const std::string_view key = line.substr(0, line.find(':'));
    const std::string_view value = line.substr(std::min(key.size() + 1, line.size()));
    in_queues = key == "queues";
    if (is_top) section = in_queues || key == "concurrency" || key == "require" ? "" : key;
    if (in_queues) add_yaml_queues(value, sections[section].queues);
    if (key == "concurrency") sections[section].concurrency = last_number_in(value);
    if (key == "require") sections[""].has_require = true;
  }
  SidekiqSettings settings = sections[""];
  const SidekiqSettings& own = sections[std::string(environment)];
  if (!own.queues.empty()) settings.queues = own.queues;
  if (!own.concurrency.empty()) settings.concurrency = own.concurrency;
  return settings;
}

bool mentions_ruby(const SourceFile& file, std::initializer_list<std::string_view> texts) {
  return !after_each(file.tokens, texts).empty();
}

/// The file that loads an application without Rails.
std::string ruby_entry(const Project& project, const std::vector<SourceFile>& sources) {
  const auto defines_job = [](const SourceFile& file) { return mentions_ruby(file, {"Sidekiq", "::", "Job|Worker"}); };
  const auto configures = [](const SourceFile& file) { return mentions_ruby(file, {"configure_server"}); };
  if (project.has("config/environment.rb")) return "config/environment.rb";
  for (const SourceFile& file : sources) {
    if (configures(file) && (defines_job(file) || mentions_ruby(file, {"require_relative"}))) return file.path;
  }
  for (const auto* usual : {"app.rb", "boot.rb", "config/boot.rb", "environment.rb", "application.rb"}) {
    if (project.has(usual)) return usual;
  }
  auto found = std::ranges::find_if(sources, defines_job);
  if (found == sources.end()) found = std::ranges::find_if(sources, configures);
  if (found != sources.end()) return found->path;
  throw InputError("Sidekiq is used here, but there is neither Rails nor a Ruby file that defines a job");
}

void build_sidekiq_command(const Project& project, const std::vector<SourceFile>& sources,
                           const SidekiqSettings& settings, DetectedApplication& application) {
  const bool has_bundle = project.has("Gemfile") || project.has("gems.rb");
  auto& command = application.command;
  command = has_bundle ? std::vector<std::string>{"bundle", "exec", "sidekiq"} : std::vector<std::string>{"sidekiq"};
  std::string loaded = settings.has_require ? "what sidekiq.yml requires" : "the Rails application";
  if (!settings.has_require && !project.has("config/application.rb")) {
    loaded = ruby_entry(project, sources);
    command.insert(command.end(), {"-r", "./" + loaded});
  }
  application.guesses.push_back(
      fmt::format("command: Sidekiq{}, which loads {}", has_bundle ? " under Bundler" : "", loaded));
}

/// The arguments of a call that may have no brackets: up to a line's end that does not leave them open.
Tokens ruby_arguments(Tokens rest) {
  constexpr std::size_t max_tokens = 200;
  rest = rest.first(std::min(rest.size(), max_tokens));
  const auto last = std::ranges::adjacent_find(rest, [](const Token& token, const Token& next) {
    return next.starts_line && !token.is(",") && !token.is("(") && !token.is("{");
  });
  return last == rest.end() ? rest : Tokens(rest.begin(), last + 1);
}

void add_ruby_queues(const SourceFile& file, QueueClues& clues) {
  clues.declare(strings_after(file.tokens, {"queue_as"}));
  clues.declare(strings_after(file.tokens, {"queue_as", "(|{"}));
  clues.declare(strings_after(file.tokens, {"deliver_later_queue_name", "="}));
  for (const Tokens rest : after_each(file.tokens, {"sidekiq_options|default_job_options|default_worker_options"})) {
    clues.declare(strings_after(ruby_arguments(rest), {"queue", ":|=>"}));
  }
  std::ranges::move(strings_after(file.tokens, {"queue", ":|=>"}), std::back_inserter(clues.mentioned));
}

/// What the file first gives to a variable or constant; any other expression as it is.
Tokens followed_ruby_value(const SourceFile& file, Tokens value) {
  if (value.size() != 1 || value[0].is_string) return value;
  const auto given = after_each(file.tokens, {value[0].text, "="});
  return given.empty() ? value : first_expression(given.front(), Language::ruby);
}

/// From the `{ url: ..., db: ..., namespace: ... }` that is given to `config.redis`.
void add_sidekiq_redis_options(const SourceFile& file, Tokens options, RedisClues& clues, std::string& prefix) {
  const auto option = [&](std::string_view keys) {
    const auto given = after_each(options, {keys, ":|=>"});
    return given.empty() ? Tokens() : followed_ruby_value(file, first_expression(given.front(), Language::ruby));
  };
  const auto literal = [&](std::string_view key) {
    const Tokens value = option(key);
    const bool is_literal =
        value.size() == 1 && is_plain_word(value[0].text) && (value[0].is_string || value[0].text.front() <= '9');
    clues.is_partial = clues.is_partial || (!value.empty() && !is_literal);
    return is_literal ? value[0].text : std::string();
  };
  const Tokens url = option("url");
  add_redis_clues(url, clues);
  for (const auto* key : {"host", "port", "db"}) {
    if (std::string value = literal(key); !value.empty()) clues.parts[key] = std::move(value);
  }
  if (const std::string name = literal("namespace"); !name.empty()) prefix = name + ':';
  const bool is_hash = !options.empty() && options.front().is("{") && after_each(options, {"*", "*"}).empty() &&
                       after_each(options, {"merge"}).empty();
  const bool is_url_unknown = !url.empty() && clues.variables.empty() && clues.fallback.empty();
  clues.is_partial =
      clues.is_partial || !is_hash || is_url_unknown || !option("password|username|path|sentinels|ssl").empty();
}

RedisClues read_sidekiq_redis(const Project& project, const std::vector<SourceFile>& sources, std::string& prefix) {
  constexpr std::size_t max_settings_a_file = 8;
  RedisClues clues;
  for (const SourceFile& file : sources) {
    if (!mentions_ruby(file, {"Sidekiq", ".", "configure_server|configure_client"})) continue;
    auto settings = expressions_after(file.tokens, {".", "redis", "="}, Language::ruby);
    settings.resize(std::min(settings.size(), max_settings_a_file));
    for (const Tokens value : settings)
      add_sidekiq_redis_options(file, followed_ruby_value(file, value), clues, prefix);
  }
  if (clues.variables.empty() && clues.fallback.empty()) {
    clues.variables = {project.variable("REDIS_PROVIDER").value_or("REDIS_URL")};
    clues.fallback = "redis://localhost:6379/0";
    if (!is_plain_word(clues.variables[0]) || clues.variables[0].find(':') != std::string::npos) {
      clues.variables = {"REDIS_URL"};
    }
  }
  return clues;
}

std::string example_ruby_job(const std::vector<SourceFile>& sources) {
  for (const SourceFile& file : sources) {
    if (!mentions_ruby(file, {"def", "perform"})) continue;
    for (const Tokens rest : after_each(file.tokens, {"class"})) {
      const Token& keyword = *(rest.data() - 1);
      const std::string& name = rest.front().text;
      const bool is_job = name.ends_with("Job") || name.ends_with("Worker");
      if (is_job && is_plain_word(name) && !keyword.is_indented && !name.starts_with("Application")) return name;
    }
  }
  return "SummarizeJob";
}

}  // namespace

void detect_sidekiq(Project& project, DetectedApplication& application) {
  const auto sources = project.sources(Language::ruby, {"sidekiq", "queue", "def perform"});
  const auto [worker, others] = choose_worker(project, {"sidekiq"}, application);
  const auto named_files = option_values(worker, {"-C", "--config"});
  std::string file = project.has("config/sidekiq.yml.erb") ? "config/sidekiq.yml.erb" : "config/sidekiq.yml";
  if (!named_files.empty()) file = named_files.front();
  const auto uses_sidekiq = [](const SourceFile& each) { return mentions_ruby(each, {"Sidekiq|sidekiq"}); };
  const std::string gems = project.read("Gemfile") + project.read("Gemfile.lock") + project.read("gems.rb");
  if (worker.words.empty() && !project.has(file) && gems.find("sidekiq") == std::string::npos &&
      std::ranges::none_of(sources, uses_sidekiq)) {
    throw InputError("there is no Sidekiq application here: no Gemfile, Procfile or Ruby file mentions Sidekiq");
  }

  std::string environment = "production";
  for (const auto* name : {"RACK_ENV", "RAILS_ENV", "APP_ENV"})
    environment = project.variable(name).value_or(environment);
  for (const std::string& name : option_values(worker, {"-e", "--environment"})) environment = name;
  const SidekiqSettings settings = read_sidekiq_yaml(project.read(file), environment);
  if (!adopt_command(worker, application)) build_sidekiq_command(project, sources, settings, application);

  QueueClues queues{.served_in = "the Procfile", .default_queue = "default"};
  for (const SourceFile& each : sources) add_ruby_queues(each, queues);
  for (const std::string& value : option_values(worker, {"-q", "--queue"})) add_yaml_queues(value, queues.served);
  for (const WorkerLine& other : others) {
    for (const std::string& value : option_values(other, {"-q", "--queue"})) add_yaml_queues(value, queues.of_others);
  }
  if (queues.served.empty()) queues.served = settings.queues, queues.served_in = file;
  // Where Action Mailer's jobs go under the defaults of Rails before 6.1.
  if (queues.served.empty() && project.has("app/mailers")) queues.declared.emplace_back("mailers");
  choose_queues(queues, application);
  if (std::ranges::any_of(sources, [](const SourceFile& each) {
        return mentions_ruby(each, {"queue_name_prefix", "="});
      })) {
    application.cautions.emplace_back("ActiveJob has a queue_name_prefix. See that the names in from have it too.");
  }

  const auto flags = option_values(worker, {"-c", "--concurrency"});
  if (!adopt_concurrency(flags.empty() ? "" : last_number_in(flags.front()), "as in the Procfile", application) &&
      !adopt_concurrency(settings.concurrency, "as in " + file, application) &&
      !adopt_concurrency(project.variable("RAILS_MAX_THREADS").value_or(""), "RAILS_MAX_THREADS", application)) {
    adopt_concurrency("5", "Sidekiq's default from version 7", application);
  }
  choose_redis(project, read_sidekiq_redis(project, sources, application.prefix), application);
  if (!application.prefix.empty())
    application.guesses.push_back("source.prefix: Sidekiq's namespace, " + application.prefix);
  application.example_class = example_ruby_job(sources);
}

}  // namespace queue
