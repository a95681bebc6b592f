#include "frameworks/detect/project.hpp"

#include <algorithm>
#include <array>
#include <deque>

#include "core/file.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::size_t max_project_file_bytes = std::size_t{1} << 20;
constexpr std::size_t max_project_entries = 100'000;
constexpr std::size_t max_project_source_bytes = std::size_t{16} << 20;

bool is_foreign_folder(const std::filesystem::path& folder) {
  constexpr std::array names{"vendor", "node_modules", "site-packages", "__pycache__", "test",       "tests", "spec",
                             "tmp",    "log",          "storage",       "public",      "migrations", "db"};
  const std::string name = folder.filename();
  std::error_code ignored;
  return name.starts_with('.') || std::ranges::count(names, name) > 0 ||
         std::filesystem::exists(folder / "pyvenv.cfg", ignored);
}

bool is_test_file(std::string_view stem) {
  return stem.starts_with("test_") || stem.ends_with("_test") || stem.ends_with("_spec") || stem == "tests" ||
         stem == "conftest";
}

std::vector<std::filesystem::directory_entry> sorted_entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator each(folder, error), end;
       !error && each != end && entries.size() < max_project_entries; each.increment(error)) {
    entries.push_back(*each);
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

}  // namespace

Project::Project(std::filesystem::path folder, ByName<std::string> environment)
    : folder_(std::move(folder)), environment_(std::move(environment)) {
  read_dotenv();
}

bool Project::has(const std::filesystem::path& path) const {
  std::error_code ignored;
  return std::filesystem::exists(folder_ / path, ignored);
}

std::string Project::read(const std::filesystem::path& path) const {
  std::error_code ignored;
  // Opening a pipe would wait for its writer.
  if (!std::filesystem::is_regular_file(folder_ / path, ignored)) return "";
  return std::string(without_bom(try_read_file(folder_ / path, max_project_file_bytes).value_or("")));
}

std::vector<SourceFile> Project::sources(Language language, std::initializer_list<std::string_view> words) const {
  const char* extension = std::array{".rb", ".py", ".php"}.at(static_cast<std::size_t>(language));
  std::vector<SourceFile> files;
  std::size_t entries = 0;
  std::size_t bytes = 0;
  for (std::deque<std::filesystem::path> folders(1); !folders.empty(); folders.pop_front()) {
    for (const auto& entry : sorted_entries(folder_ / folders.front())) {
      if (++entries > max_project_entries || bytes > max_project_source_bytes) return files;
      const std::filesystem::path path = folders.front() / entry.path().filename();
      std::error_code ignored;
      if (entry.is_directory(ignored)) {
        if (!entry.is_symlink(ignored) && !is_foreign_folder(entry.path())) folders.push_back(path);
      } else if (path.extension() == extension && !is_test_file(path.stem().native())) {
        const std::string text = read(path);
        const std::string lower = lowercase(text);
        if (std::ranges::none_of(words, [&](auto word) { return lower.find(word) != std::string::npos; })) continue;
        bytes += text.size();
        files.push_back({path, tokens_of(text, language)});
      }
    }
  }
  return files;
}

void Project::assign(const std::string& name, std::string value) {
  environment_.erase(name);
  unexported_[name] = std::move(value);
}

std::optional<std::string> Project::variable(std::string_view name) const {
  for (const auto* variables : {&environment_, &unexported_}) {
    if (const auto found = variables->find(name); found != variables->end()) return found->second;
  }
  return std::nullopt;
}

void Project::read_dotenv() {
  constexpr std::size_t max_value_bytes = 4096;
  const std::string text = read(".env");
  for (std::string_view line : split(text, '\n')) {
    line = trimmed(line);
    if (line.starts_with("export ")) line.remove_prefix(line.find(' '));
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || line.starts_with('#')) continue;
    std::string_view rest = trimmed(line.substr(equals + 1));
    const char quote = rest.starts_with('"') || rest.starts_with('\'') ? rest.front() : '\0';
    rest = quote != '\0' ? rest.substr(1, rest.find(quote, 1) - 1) : trimmed(rest.substr(0, rest.find(" #")));
    std::string value;
    while (quote != '\'' && value.size() < max_value_bytes) {
      const std::size_t open = rest.find("${");
      const std::size_t close = rest.find('}', open);
      if (close == std::string_view::npos) break;
      value.append(rest.substr(0, open)).append(variable(rest.substr(open + 2, close - open - 2)).value_or(""));
      rest.remove_prefix(close + 1);
    }
    unexported_[std::string(trimmed(line.substr(0, equals)))] = value.append(rest).substr(0, max_value_bytes);
  }
}

}  // namespace queue
