#include "probe/mounts.hpp"

#include <fcntl.h>

#include <algorithm>

#include "core/owned_fd.hpp"
#include "probe/kernel_text.hpp"

namespace queue {
namespace {

/// The device would not do: a volume may be on the very disk that the root is on.
std::string mount_id_of(std::string path) {
  OwnedFd place;
  while (!(place = OwnedFd(::open(path.c_str(), O_PATH | O_CLOEXEC))) && path.size() > 1) {
    path.resize(std::max<std::size_t>(path.rfind('/'), 1));
  }
  const std::string facts = read_kernel_file("/proc/self/fdinfo/" + std::to_string(place.get()));
  return std::string(kernel_line(facts, "mnt_id:").value_or(""));
}

}  // namespace

bool is_on_root_mount(std::string path) { return mount_id_of(std::move(path)) == mount_id_of("/"); }

}  // namespace queue
