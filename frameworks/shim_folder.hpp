// A private temporary folder with the files of a shim, for one process.
//
// It lasts as long as the process: a wrapper keeps the path in its environment, and once the folder is gone, another
// user could put code there. It is locked meanwhile, which systemd-tmpfiles respects. One that is not locked was left
// by a worker that was killed, and goes when the next is made.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/owned_fd.hpp"

namespace queue {

inline constexpr std::string_view shim_folder_prefix = "queue-shim-";

/// Where a shim may be written, the best first. `tmpdir`, which may be null, counts only if RUBYOPT, a search path and
/// an ini file can all name it, as none of them has quoting.
[[nodiscard]] std::vector<std::string> places_for_shims(const char* tmpdir);

class ShimFolder {
 public:
  struct File {
    std::string_view name;
    std::string_view text;
  };

  /// In the first of `places` that takes the files. Throws LaunchError, which says why each did not.
  ShimFolder(std::span<const std::string> places, std::span<const File> files);
  ~ShimFolder() { remove(); }
  ShimFolder(ShimFolder&& other) noexcept : path_(std::exchange(other.path_, {})), lock_(std::move(other.lock_)) {}

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  /// Returns 0 or an errno.
  [[nodiscard]] int create(const std::string& place, std::span<const File> files);
  void remove();

  std::string path_;
  OwnedFd lock_;
};

}  // namespace queue
