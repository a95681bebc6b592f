#include "core/journal.hpp"

#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <cstdlib>
#include <vector>

#include <fmt/core.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "core/text.hpp"

namespace queue::log {

bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  // In a container the stream may be there without the socket, and libsystemd would then drop entries in silence.
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream &&
         ::access("/run/systemd/journal/socket", W_OK) == 0;
}

std::string journal_entry(Level level, std::string_view shown, std::string_view message,
                          std::span<const Field> fields) {
  constexpr std::size_t longest_value = 4096;  // a longer one is shown whole, in several entries
  constexpr std::array priorities{LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR};
  std::string entry = fmt::format("MESSAGE={}\tPRIORITY={}\tQUEUE_EVENT={}", shown,
                                  priorities.at(static_cast<std::size_t>(level)), printable(message));
  for (const Field& field : fields) {
    entry += "\tQUEUE_";
    for (const char letter : field.key) entry += static_cast<char>(std::toupper(letter));
    entry += '=' + printable(utf8_prefix(field.value, longest_value));
  }
  return entry + '\n';
}

void send_to_journal(std::string_view entries) {
  for (const std::string_view entry : split(entries.substr(0, entries.size() - 1), '\n')) {
    std::vector<iovec> fields;
    for (const std::string_view field : split(entry, '\t')) {
      fields.push_back({const_cast<char*>(field.data()), field.size()});
    }
    ::sd_journal_sendv(fields.data(), static_cast<int>(fields.size()));
  }
}

}  // namespace queue::log
