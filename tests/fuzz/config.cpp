// Config files.
#include "config/load.hpp"
#include "core/text.hpp"
#include "tests/fuzz/fuzz.hpp"

void queue::fuzz(std::string_view input) {
  try {
    const Config config = parse_config(std::string(input), "/q.toml");
    insist(config_changes(config, config).empty());
    for (const std::string& line : config_changes({}, config)) insist(printable(line) == line);
  } catch (const InputError& error) {
    for (const std::string_view line : split(error.what(), '\n')) {
      insist(line.starts_with("/q.toml:") && printable(line) == line);
    }
  }
}
