#include "redis/embedded/store_upkeep.hpp"

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE("The private store's files are rewritten when they are mostly waste") {
  CHECK(is_worth_rewriting({20_MiB, 2_MiB}, {}, false));
  CHECK(!is_worth_rewriting({20_MiB, 2_MiB}, {}, true));
  CHECK(is_worth_rewriting({200_MiB, 2_MiB}, {}, true));
  CHECK(!is_worth_rewriting({200_MiB, 150_MiB}, {}, false));
}

TEST_CASE("Data that is larger on disk than in memory is rewritten once, and again when it has gone") {
  const StoreSizes rewritten{500_MiB, 100_MiB};
  CHECK(is_worth_rewriting(rewritten, {}, false));
  CHECK(!is_worth_rewriting(rewritten, rewritten, false));
  CHECK(is_worth_rewriting({500_MiB, 2_MiB}, rewritten, false));
}

}  // namespace
}  // namespace queue
