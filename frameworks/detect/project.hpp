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

class Project {
 public:
  Project(std::filesystem::path folder, ByName<std::string> environment);

  [[nodiscard]] bool has(const std::filesystem::path& path) const;
  /// Empty if the file is missing, unreadable or huge.
  [[nodiscard]] std::string read(const std::filesystem::path& path) const;

  /// The application's own files, without its tests and dependencies, that have one of `words` in any letter case.
  /// Those nearest to the folder come first, and a very large tree is cut short.
  [[nodiscard]] std::vector<SourceFile> sources(Language language, std::initializer_list<std::string_view> words) const;

  /// Takes a variable that the worker's own command sets.
  void assign(const std::string& name, std::string value);

  /// Whether the variable's value is the environment's.
  [[nodiscard]] bool exported(std::string_view name) const { return environment_.contains(name); }
  /// As it was assigned, else from the environment, else from .env.
  [[nodiscard]] std::optional<std::string> variable(std::string_view name) const;

 private:
  void read_dotenv();

  std::filesystem::path folder_;
  ByName<std::string> environment_;
  ByName<std::string> unexported_;
};

}  // namespace queue
