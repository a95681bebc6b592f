#include "frameworks/shim_folder.hpp"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include <fmt/core.h>

#include "core/file.hpp"
#include "core/random.hpp"
#include "process/launch.hpp"

namespace queue {
namespace {

bool needs_no_quoting(std::string_view path) {
  return std::ranges::all_of(
      path, [](unsigned char byte) { return std::isalnum(byte) != 0 || std::strchr("/._-+@", byte) != nullptr; });
}

OwnedFd open_folder(const char* path) { return OwnedFd(::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)); }

void remove_if_abandoned(const char* path) {
  const OwnedFd folder = open_folder(path);
  struct stat status {};
  if (!folder || ::fstat(folder.get(), &status) != 0 || status.st_uid != ::geteuid()) return;
  std::error_code error;
  // An empty one may be about to be locked.
  if (std::filesystem::is_empty(path, error) || error) return;
  if (::flock(folder.get(), LOCK_EX | LOCK_NB) == 0) std::filesystem::remove_all(path, error);
}

void remove_abandoned_shims(const std::string& place) {
  glob_t found{};
  if (::glob(fmt::format("{}/{}*", place, shim_folder_prefix).c_str(), GLOB_NOSORT, nullptr, &found) == 0)
    std::ranges::for_each(std::span(found.gl_pathv, found.gl_pathc), remove_if_abandoned);
  ::globfree(&found);
}

}  // namespace

std::vector<std::string> places_for_shims(const char* tmpdir) {
  // The last is there in a container that has a read-only root and no volume.
  std::vector<std::string> places{"/tmp", "/dev/shm"};
  if (tmpdir == nullptr || *tmpdir != '/' || !needs_no_quoting(tmpdir)) return places;
  std::erase(places, tmpdir);
  places.insert(places.begin(), tmpdir);
  return places;
}

ShimFolder::ShimFolder(std::span<const std::string> places, std::span<const File> files) {
  std::string causes;
  int error = 0;
  for (const std::string& place : places) {
    remove_abandoned_shims(place);
    error = create(place, files);
    if (error == 0) return;
    remove();
    causes += fmt::format("{}: {}; ", place, std::strerror(error));
  }
  throw LaunchError(fmt::format("cannot write the framework's shim to a temporary folder: {}set TMPDIR to a writable "
                                "folder whose path has only letters, digits and / . _ -",
                                causes),
                    error);
}

int ShimFolder::create(const std::string& place, std::span<const File> files) {
  const std::string path = fmt::format("{}/{}{}", place, shim_folder_prefix, random_name(32));
  if (::mkdir(path.c_str(), S_IRWXU) != 0) return errno;
  path_ = path;
  lock_ = open_folder(path_.c_str());
  if (!lock_) return errno;
  // Where there are no locks, nobody gets the one that would let them remove the folder.
  ::flock(lock_.get(), LOCK_SH | LOCK_NB);
  for (const auto& [name, text] : files) {
    const OwnedFd file(
        ::openat(lock_.get(), std::string(name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
    if (const int error = file ? write_whole(file.get(), text) : errno; error != 0) return error;
  }
  return 0;
}

void ShimFolder::remove() {
  std::error_code ignored;
  // Python adds a folder of compiled files.
  if (!path_.empty()) std::filesystem::remove_all(std::exchange(path_, {}), ignored);
}

}  // namespace queue
