#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "frameworks/detect/detectors.hpp"

namespace queue {
namespace {

/// The folder from which a file is imported, and its module's name from there.
struct PythonModule {
  std::filesystem::path root;
  std::string name;
};

PythonModule python_module(const Project& project, const std::filesystem::path& file) {
  const auto is_root = [&](const std::filesystem::path& folder) {
    constexpr std::array marks{"manage.py", "pyproject.toml", "setup.py", "requirements.txt"};
    const bool is_marked = std::ranges::any_of(marks, [&](const char* mark) { return project.has(folder / mark); });
    return (is_marked || folder.filename() == "src") && !project.has(folder / "__init__.py");
  };
  PythonModule found{file.parent_path(), file.stem()};
  for (; !found.root.empty() && !is_root(found.root); found.root = found.root.parent_path()) {
    found.name = found.root.filename().string() + (found.name == "__init__" ? "" : '.' + found.name);
  }
  return found;
}

struct CeleryInstance {
  const SourceFile* file = nullptr;
  std::string variable;  ///< empty if a function makes it
};

/// A module's own variable is best, and else one that takes a factory's app, as under Flask.
CeleryInstance find_celery_instance(const std::vector<SourceFile>& sources) {
  CeleryInstance best;
  int best_rank = 0;
  for (const SourceFile& file : sources) {
    const auto consider = [&](int rank, const std::string& variable) {
      if (rank > best_rank) best_rank = rank, best = {&file, variable};
    };
    if (!after_each(file.tokens, {"Celery", "("}).empty()) consider(1, "");
    for (Tokens rest = file.tokens; rest.size() > 2; rest = rest.subspan(1)) {
      if (!rest[0].starts_line || rest[0].is_indented || !(rest[1].is("=") || rest[1].is(":"))) continue;
      const Tokens value = first_expression(rest.subspan(2), Language::python);
      if (!after_each(value, {"Celery", "("}).empty()) {
        consider(file.path.stem().string().starts_with("celery") ? 4 : 3, rest[0].text);
      } else if (!after_each(value, {"extensions", "[", "celery"}).empty() ||
                 !after_each(value, {"make_celery|create_celery|create_celery_app|celery_init_app", "("}).empty()) {
        consider(2, rest[0].text);
      }
    }
  }
  return best;
}

std::vector<std::string> celery_program(const Project& project) {
  for (const auto* program : {".venv/bin/celery", "venv/bin/celery", "env/bin/celery"}) {
    if (project.has(program)) return {program};
  }
  if (project.has("uv.lock")) return {"uv", "run", "celery"};
  if (project.has("poetry.lock")) return {"poetry", "run", "celery"};
  if (project.has("Pipfile")) return {"pipenv", "run", "celery"};
  return {"celery"};
}

void build_celery_command(const Project& project, const CeleryInstance& instance, DetectedApplication& application) {
  if (instance.file == nullptr) {
    throw InputError("there is no Celery application here: no Python file calls Celery(...), and no Procfile runs one");
  }
  auto [root, name] = python_module(project, instance.file->path);
  // `celery -A` finds these by itself.
  if (instance.variable == "app" || instance.variable == "celery") {
    if (name.ends_with(".celery")) name.resize(name.rfind('.'));
  } else if (!instance.variable.empty()) {
    name += ':' + instance.variable;
  } else {
    application.cautions.push_back(
        fmt::format("A function in {} makes the Celery app. See that -A in command names a module that holds it.",
                    instance.file->path.string()));
  }
  auto& command = application.command = {"celery"};
  if (!root.empty()) command.insert(command.end(), {"--workdir", root});
  command.insert(command.end(), {"-A", name, "worker"});
  application.guesses.push_back("command: a worker for the app in " + instance.file->path.string());
}

/// The expressions that are given to any of the names, as a variable, a keyword or a key.
std::vector<Tokens> python_values(const std::vector<SourceFile>& sources, std::string_view names) {
  std::vector<Tokens> values;
  for (const SourceFile& file : sources) {
    for (const auto& places : {after_each(file.tokens, {names, "=|:"}), after_each(file.tokens, {names, "]", "="})}) {
      for (const Tokens rest : places) values.push_back(first_expression(rest, Language::python));
    }
  }
  return values;
}

/// A setting's value, or its default where it comes from the environment.
std::string python_setting(const std::vector<SourceFile>& sources, std::string_view names) {
  for (const Tokens value : python_values(sources, names)) {
    if (value.size() == 1 && (value[0].is_string || value[0].text.front() <= '9')) return value[0].text;
    for (const auto& defaults : {strings_after(value, {","}), strings_after(value, {"default", "="})}) {
      if (!defaults.empty()) return defaults.back();
    }
  }
  return "";
}

RedisClues read_celery_broker(const std::vector<SourceFile>& sources, const std::vector<WorkerLine>& workers) {
  // Celery itself reads this one, and it wins over any setting.
  RedisClues clues{{"CELERY_BROKER_URL"}};
  for (const std::string& value : option_values(workers, {"-b", "--broker"})) {
    std::string text = value;
    if (text.starts_with('$')) std::erase_if(text, [](char each) { return each == '$' || each == '{' || each == '}'; });
    add_redis_clues(std::array{Token{text, true}}, clues);
  }
  std::string names = "broker|broker_url|BROKER_URL|CELERY_BROKER_URL";
  // As in CELERY_BROKER_URL = REDIS_URL, or broker=settings.REDIS_URL.
  for (int hops = 0; hops < 3 && !names.empty(); ++hops) {
    for (const Tokens value : python_values(sources, std::exchange(names, ""))) {
      add_redis_clues(value, clues);
      if (value.empty() || value.back().is_string || !is_plain_word(value.back().text)) continue;
      names += (names.empty() ? "" : "|") + value.back().text;
    }
  }
  // A URL that is put together from a host and a port is beyond us.
  std::erase_if(clues.variables, [](const std::string& name) {
    return std::ranges::any_of(std::array{"HOST", "PORT", "PASSWORD", "_DB"},
                               [&](auto end) { return name.ends_with(end); });
  });
  return clues;
}

std::vector<std::string> queues_in_python(const std::vector<SourceFile>& sources) {
  std::vector<std::string> queues;
  for (const SourceFile& file : sources) {
    for (const auto& names : {strings_after(file.tokens, {"queue", "=|:"}), strings_after(file.tokens, {"Queue", "("}),
                              strings_after(file.tokens, {"Queue", "(", "name", "="})}) {
      queues.insert(queues.end(), names.begin(), names.end());
    }
  }
  return queues;
}

std::string example_python_task(const Project& project, const std::vector<SourceFile>& sources) {
  for (const SourceFile& file : sources) {
    for (const auto& places : {after_each(file.tokens, {"@", "shared_task"}),
                               after_each(file.tokens, {"@", "app|celery|celery_app", ".", "task"})}) {
      const auto functions = places.empty() ? places : after_each(places.front(), {"def"});
      if (functions.empty() || functions.front().front().is("debug_task")) continue;
      const Tokens options = places.front().first(places.front().size() - functions.front().size());
      const auto named = strings_after(options, {"name", "="});
      std::string name =
          named.empty() ? python_module(project, file.path).name + '.' + functions.front().front().text : named.front();
      if (is_plain_word(name)) return name;
    }
  }
  return "app.summarize";
}

}  // namespace

void detect_celery(const Project& project, DetectedApplication& application) {
  const auto sources = project.sources(Language::python, {"celery", "queue", "broker", "redis"});
  const auto workers = project.workers({"celery", "worker"});
  if (!adopt_command(workers, application)) build_celery_command(project, find_celery_instance(sources), application);
  auto& command = application.command;
  if (const auto program = celery_program(project); command.front() == "celery") {
    command.insert(command.erase(command.begin()), program.begin(), program.end());
  }
  if (std::ranges::any_of(workers, [](const WorkerLine& each) {
        return std::ranges::count(each.words, "-B") + std::ranges::count(each.words, "--beat") > 0;
      })) {
    application.cautions.emplace_back(
        "Take --beat (-B) out of command, and run `celery beat` by itself: the pool may have many workers, or none.");
  }

  QueueClues queues{.served_in = "the Procfile", .in_source = queues_in_python(sources)};
  queues.default_queue = python_setting(sources, "task_default_queue|CELERY_TASK_DEFAULT_QUEUE|CELERY_DEFAULT_QUEUE");
  if (queues.default_queue.empty()) queues.default_queue = "celery";
  for (const std::string& list : option_values(workers, {"-Q", "--queues"})) {
    for (const std::string_view name : split(list, ',')) queues.served.emplace_back(name);
  }
  choose_queues(queues, application);

  const auto flags = option_values(workers, {"-c", "--concurrency"});
  if (!adopt_concurrency(flags.empty() ? "" : flags.front(), "as in the Procfile", application) &&
      !adopt_concurrency(python_setting(sources, "worker_concurrency|CELERY_WORKER_CONCURRENCY|CELERYD_CONCURRENCY"),
                         "as in the settings", application)) {
    adopt_concurrency("1", "the pool starts as many workers as it needs", application);
  }
  choose_redis(project, read_celery_broker(sources, workers), application);
  application.prefix = python_setting(sources, "global_keyprefix");
  if (!application.prefix.empty())
    application.guesses.push_back("source.prefix: the global_keyprefix, " + application.prefix);
  application.example_class = example_python_task(project, sources);
}

}  // namespace queue
