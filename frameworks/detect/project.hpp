// An application's folder, read as text.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/by_name.hpp"
#include "frameworks/detect/tokens.hpp"

namespace queue {

struct SourceFile {
  std::filesystem::path path;  ///< within the folder
  std::vector<Token> tokens;
};

/// A process of the Procfile.
struct WorkerLine {
  std::string name;
  std::string line;
  std::vector<std::string> words;  ///< without their quotes
};

/// The values that the lines give to an option, as in `-q a`, `-qa`, `--queue a` and `--queue=a`.
[[nodiscard]] std::vector<std::string> option_values(const std::vector<WorkerLine>& workers,
                                                     std::initializer_list<std::string_view> names);

class Project {
 public:
  Project(std::filesystem::path folder, ByName<std::string> environment);

  [[nodiscard]] bool has(const std::filesystem::path& path) const;
  /// Empty if the file is missing, unreadable or huge.
  [[nodiscard]] std::string read(const std::filesystem::path& path) const;

  /// The application's own files, without its tests and dependencies, that have one of `words` in any letter case.
  /// Those nearest to the folder come first, and a very large tree is cut short.
  [[nodiscard]] std::vector<SourceFile> sources(Language language, std::initializer_list<std::string_view> words) const;

  /// The Procfile's lines that have a word with each of these endings.
  [[nodiscard]] std::vector<WorkerLine> workers(std::initializer_list<std::string_view> endings) const;

  /// Whether the environment has the variable.
  [[nodiscard]] bool exported(std::string_view name) const { return environment_.contains(name); }
  /// From the environment, else from .env.
  [[nodiscard]] std::optional<std::string> variable(std::string_view name) const;

 private:
  void read_dotenv();

  std::filesystem::path folder_;
  ByName<std::string> environment_;
  ByName<std::string> dotenv_;
};

}  // namespace queue
