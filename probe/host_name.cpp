#include "probe/host_name.hpp"

#include <unistd.h>

#include <array>

#include "core/text.hpp"

namespace queue {

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return printable(name.data());
}

}  // namespace queue
