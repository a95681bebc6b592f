// Keeps the code that watches memory from being evicted just when memory runs short.
#pragma once

namespace queue {

/// Locks this program's code and that of the libraries which the watch calls, as it is used and as far as
/// RLIMIT_MEMLOCK allows.
void keep_code_resident();

}  // namespace queue
