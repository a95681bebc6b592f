// The Redis protocol: commands to bytes, and bytes to replies.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct redisReader;

namespace queue {

/// Shared, so that a large payload is not copied to be sent, or kept for a repeat.
using WireBytes = std::shared_ptr<const std::string>;

/// One command: `words`, then `more_words`.
[[nodiscard]] std::string encode_command(std::initializer_list<std::string_view> words,
                                         std::span<const std::string> more_words = {});
[[nodiscard]] std::string encode_command(std::initializer_list<std::string_view> words,
                                         std::span<const std::string_view> more_words);

/// A reply with its lists flattened and its numbers as text. A nil is an empty part, or alone no part at all.
struct Resp {
  std::vector<std::string> parts;
  std::optional<std::string> error;
};

class RespReader {
 public:
  RespReader();
  ~RespReader();
  RespReader(const RespReader&) = delete;
  RespReader& operator=(const RespReader&) = delete;

  void feed(std::string_view bytes);
  /// Nothing while the next reply is incomplete, or once the bytes were `garbled`.
  [[nodiscard]] std::optional<Resp> next();
  [[nodiscard]] bool garbled() const;

 private:
  redisReader* reader_;
  Resp partial_;
  std::size_t bytes_fed_ = 0;  ///< since the reader was last empty
};

}  // namespace queue
