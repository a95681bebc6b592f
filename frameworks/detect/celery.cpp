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
      if (rest[2].starts_line) continue;
      const Tokens value = first_expression(rest.subspan(2), Language::python);
      if (!after_each(value, {"Celery", "("}).empty()) {
        consider(file.path.stem().string().starts_with("celery") ? 4 : 3, rest[0].text);
      } else if (!after_each(value, {"extensions", "[", "celery"}).empty() ||
                 !after_each(value, {"make_celery|create_celery|create_celery_app|celery_init_app", "("}).empty()) {
        consider(2, rest[0].text);
      }
      rest = rest.subspan(value.size());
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

/// Whole files, or expressions in them.
using PythonCode = std::vector<Tokens>;

/// The expressions that are given to any of the names, as a variable, a keyword or a key.
PythonCode python_values(const PythonCode& code, std::string_view names) {
  PythonCode values;
  for (const Tokens part : code) {
    for (const auto& found : {expressions_after(part, {names, "=|:"}, Language::python),
                              expressions_after(part, {names, "]", "="}, Language::python)}) {
      values.insert(values.end(), found.begin(), found.end());
    }
  }
  return values;
}

/// The same, and those of the names that they end in, as in CELERY_BROKER_URL = REDIS_URL or broker=settings.REDIS_URL.
PythonCode followed_python_values(const PythonCode& code, std::string names) {
  constexpr std::size_t max_names_bytes = 512;
  PythonCode values;
  for (int hops = 0; hops < 3 && !names.empty(); ++hops) {
    for (const Tokens value : python_values(code, std::exchange(names, ""))) {
      values.push_back(value);
      if (value.back().is_string || !is_plain_word(value.back().text) || names.size() > max_names_bytes) continue;
      names += (names.empty() ? "" : "|") + value.back().text;
    }
  }
  return values;
}

/// A setting's value, or its default where it comes from the environment.
std::string python_setting(const PythonCode& code, std::string_view names) {
  for (const Tokens value : python_values(code, names)) {
    if (value.size() == 1 && (value[0].is_string || value[0].text.front() <= '9')) return value[0].text;
    for (const auto& defaults : {strings_after(value, {","}), strings_after(value, {"default", "="})}) {
      if (!defaults.empty()) return defaults.back();
    }
  }
  return "";
}

RedisClues read_celery_broker(const Project& project, const PythonCode& code, const WorkerLine& worker) {
  // Celery itself reads this one, and it wins over any setting.
  RedisClues clues{{"CELERY_BROKER_URL"}};
  const auto flags = option_values(worker, {"-b", "--broker"});
  if (!flags.empty()) {
    const std::string name(shell_variable(flags.back()));
    clues.variables.clear();
    add_redis_clues(std::array{Token{name.empty() ? flags.back() : name, true}}, clues);
    return clues;
  }
  if (!project.variable("CELERY_BROKER_URL").value_or("").empty()) return clues;
  for (const Tokens value : followed_python_values(code, "broker|broker_url|BROKER_URL|CELERY_BROKER_URL")) {
    add_redis_clues(value, clues);
  }
  // A URL that is put together from a host and a port is beyond us.
  std::erase_if(clues.variables, [](const std::string& name) {
    return std::ranges::any_of(std::array{"HOST", "PORT", "PASSWORD", "_DB"},
                               [&](auto end) { return name.ends_with(end); });
  });
  return clues;
}

/// The result backend has a global_keyprefix of its own.
void choose_celery_prefix(const PythonCode& code, DetectedApplication& application) {
  const auto mentions = [](const PythonCode& parts) {
    std::ptrdiff_t count = 0;
    for (const Tokens part : parts) count += std::ranges::count(part, "global_keyprefix", &Token::text);
    return count;
  };
  const std::string names = "broker_transport_options|BROKER_TRANSPORT_OPTIONS|CELERY_BROKER_TRANSPORT_OPTIONS";
  const PythonCode of_broker = followed_python_values(code, names);
  application.prefix = python_setting(of_broker, "global_keyprefix");
  for (const Tokens file : code) {
    for (const std::string& prefix : strings_after(file, {names, "[", "global_keyprefix", "]", "="})) {
      application.prefix = prefix;
    }
  }
  const PythonCode of_results =
      followed_python_values(code, "result_backend_transport_options|CELERY_RESULT_BACKEND_TRANSPORT_OPTIONS");
  if (!application.prefix.empty()) {
    application.guesses.push_back("source.prefix: the broker's global_keyprefix, " + application.prefix);
  } else if (mentions(of_broker) > 0 || mentions(code) > mentions(of_results)) {
    application.cautions.emplace_back("The source has a global_keyprefix. If it is the broker's, set source.prefix.");
  }
}

std::vector<std::string> queues_in_python(const PythonCode& code) {
  std::vector<std::string> queues;
  for (const Tokens part : code) {
    for (const auto& names : {strings_after(part, {"queue", "=|:"}), strings_after(part, {"Queue", "("}),
                              strings_after(part, {"Queue", "(", "name", "="})}) {
      queues.insert(queues.end(), names.begin(), names.end());
    }
  }
  return queues;
}

/// The decorators of the application's tasks, its routes and its list of queues.
PythonCode celery_declarations(const PythonCode& code) {
  PythonCode found;
  for (const Tokens file : code) {
    for (const Tokens decorator : expressions_after(file, {"@"}, Language::python)) {
      if (!after_each(decorator, {"task|shared_task", "("}).empty()) found.push_back(decorator);
    }
  }
  const PythonCode settings = followed_python_values(
      code, "task_routes|CELERY_TASK_ROUTES|CELERY_ROUTES|task_queues|CELERY_TASK_QUEUES|CELERY_QUEUES");
  found.insert(found.end(), settings.begin(), settings.end());
  return found;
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

void detect_celery(Project& project, DetectedApplication& application) {
  const auto sources = project.sources(Language::python, {"celery", "queue", "broker", "redis"});
  PythonCode code;
  for (const SourceFile& file : sources) code.emplace_back(file.tokens);
  const auto [worker, others] = choose_worker(project, {"celery", "worker"}, application);
  if (!adopt_command(worker, application)) build_celery_command(project, find_celery_instance(sources), application);
  auto& command = application.command;
  if (const auto program = celery_program(project); command.front() == "celery") {
    command.insert(command.erase(command.begin()), program.begin(), program.end());
  }
  if (std::ranges::count(worker.words, "-B") + std::ranges::count(worker.words, "--beat") > 0) {
    application.cautions.emplace_back(
        "Take --beat (-B) out of command, and run `celery beat` by itself: the pool may have many workers, or none.");
  }

  QueueClues queues{.served = option_items(worker, {"-Q", "--queues"}),
                    .served_in = "the Procfile",
                    .declared = queues_in_python(celery_declarations(code)),
                    .mentioned = queues_in_python(code)};
  queues.default_queue = python_setting(code, "task_default_queue|CELERY_TASK_DEFAULT_QUEUE|CELERY_DEFAULT_QUEUE");
  if (queues.default_queue.empty()) queues.default_queue = "celery";
  for (const WorkerLine& other : others) {
    std::ranges::move(option_items(other, {"-Q", "--queues"}), std::back_inserter(queues.of_others));
  }
  choose_queues(queues, application);

  const auto flags = option_values(worker, {"-c", "--concurrency"});
  if (!adopt_concurrency(flags.empty() ? "" : flags.front(), "as in the Procfile", application) &&
      !adopt_concurrency(python_setting(code, "worker_concurrency|CELERY_WORKER_CONCURRENCY|CELERYD_CONCURRENCY"),
                         "as in the settings", application)) {
    adopt_concurrency("1", "the pool starts as many workers as it needs", application);
  }
  choose_redis(project, read_celery_broker(project, code, worker), application);
  choose_celery_prefix(code, application);
  application.example_class = example_python_task(project, sources);
}

}  // namespace queue
