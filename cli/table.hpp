// Aligned columns for people.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/output.hpp"

namespace queue {

/// Text is escaped, so it may hold anything that a user wrote. Numbers stand to the right.
struct Cell {
  Cell(std::string_view content, Tone colour = Tone::plain);
  Cell(const std::string& content) : Cell(std::string_view(content)) {}
  Cell(const char* content) : Cell(std::string_view(content)) {}
  template <std::integral Number>
  Cell(Number number) : text(std::to_string(number)), is_number(true) {}

  std::string text;
  Tone tone = Tone::plain;
  bool is_number = false;
};

/// How much of a limit is in use, as a bar with both figures; without a limit, only the use.
[[nodiscard]] Cell bar(std::int64_t used, std::optional<std::int64_t> limit);

class Table {
 public:
  Table() = default;
  Table(std::initializer_list<std::string_view> headings);

  void add(std::vector<Cell> row);
  /// A column with nothing under its heading is left out.
  [[nodiscard]] std::string text() const;

 private:
  std::vector<Cell> headings_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace queue
