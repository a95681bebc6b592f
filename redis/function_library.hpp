// A library of Redis functions, which a connection loads when the server lacks it or has an older one.
#pragma once

#include <string>

namespace queue {

class Migration;

/// Its function `queue_version`, and PREFIXversion, return the revision, the digest and the format.
struct FunctionLibrary {
  int format = 0;                     ///< of the data; a server whose data is in a newer format is refused
  int revision = 0;                   ///< a server that has a later revision keeps it
  std::string digest;                 ///< tells builds of one revision apart
  std::string (*source)() = nullptr;  ///< made only for loading, as an idle process should not hold it
  std::string prefix;                 ///< of the names of its functions
  /// The same under another name and without the public functions, for a server where a later format has those.
  std::string (*side_source)() = nullptr;
  const Migration* migration = nullptr;
};

}  // namespace queue
