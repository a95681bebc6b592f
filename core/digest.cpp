#include "core/digest.hpp"

#include <fmt/format.h>
#include <boost/uuid/name_generator_sha1.hpp>

namespace queue {

std::string digest_of(std::string_view text) {
  const boost::uuids::uuid name = boost::uuids::name_generator_sha1(boost::uuids::uuid{})(text.data(), text.size());
  return fmt::format("{:02x}", fmt::join(name.begin(), name.end(), ""));
}

}  // namespace queue
