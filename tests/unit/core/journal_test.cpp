#include "core/journal.hpp"

#include <array>

#include "tests/unit/catch.hpp"

namespace queue {

TEST_CASE("A journal entry has a field for each value, and a value cannot forge another") {
  const std::array<log::Field, 2> fields{{{"retry_in", 2}, {"reason", "x\tPRIORITY=0\nMESSAGE=y"}}};
  CHECK(log::journal_entry(log::Level::warn, "as shown", "job failed", fields) ==
        "MESSAGE=as shown\tPRIORITY=4\tQUEUE_EVENT=job failed\tQUEUE_RETRY_IN=2\t"
        "QUEUE_REASON=x\\tPRIORITY=0\\nMESSAGE=y\n");
}

}  // namespace queue
