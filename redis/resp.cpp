#include "redis/resp.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include <hiredis.h>

namespace queue {
namespace {

constexpr std::size_t largest_kept_buffer = std::size_t{256} << 10;

void append_resp_header(std::string& out, char kind, std::size_t count) {
  out += kind;
  out += std::to_string(count);
  out += "\r\n";
}

Resp& resp_of(const redisReadTask* task) { return *static_cast<Resp*>(task->privdata); }

// hiredis's own builders allocate a tree that would only be copied. The `auto` parameters differ between its releases.
redisReplyObjectFunctions make_flat_builders() {
  redisReplyObjectFunctions builders{};
  builders.createString = [](const redisReadTask* task, auto text, std::size_t size) {
    if (task->type == REDIS_REPLY_ERROR) {
      resp_of(task).error.emplace(text, size);
    } else {
      resp_of(task).parts.emplace_back(text, size);
    }
    return task->privdata;
  };
  builders.createArray = [](const redisReadTask* task, auto count) {
    constexpr std::size_t max_reserved_on_trust = 4096;
    resp_of(task).parts.reserve(std::min(static_cast<std::size_t>(count), max_reserved_on_trust));
    return task->privdata;
  };
  builders.createInteger = [](const redisReadTask* task, auto number) {
    resp_of(task).parts.push_back(std::to_string(number));
    return task->privdata;
  };
  builders.createNil = [](const redisReadTask* task) {
    if (task->parent != nullptr) resp_of(task).parts.emplace_back();
    return task->privdata;
  };
  return builders;
}

redisReader* make_flat_reader() {
  static redisReplyObjectFunctions builders = make_flat_builders();
  redisReader* reader = redisReaderCreateWithFunctions(&builders);
  if (reader == nullptr) throw std::bad_alloc();
  return reader;
}

template <class Word>
std::string encode_words(std::initializer_list<std::string_view> words, std::span<const Word> more_words) {
  constexpr std::size_t max_framing_bytes = 16;
  std::size_t size = max_framing_bytes;
  for (const std::string_view word : words) size += word.size() + max_framing_bytes;
  for (const Word& word : more_words) size += word.size() + max_framing_bytes;

  std::string out;
  out.reserve(size);
  const auto append = [&out](std::string_view word) {
    append_resp_header(out, '$', word.size());
    out += word;
    out += "\r\n";
  };
  append_resp_header(out, '*', words.size() + more_words.size());
  std::ranges::for_each(words, append);
  std::ranges::for_each(more_words, append);
  return out;
}

}  // namespace

std::string encode_command(std::initializer_list<std::string_view> words, std::span<const std::string> more_words) {
  return encode_words(words, more_words);
}

std::string encode_command(std::initializer_list<std::string_view> words,
                           std::span<const std::string_view> more_words) {
  return encode_words(words, more_words);
}

RespReader::RespReader() : reader_(make_flat_reader()) { reader_->privdata = &partial_; }
RespReader::~RespReader() { redisReaderFree(reader_); }

void RespReader::feed(std::string_view bytes) {
  bytes_fed_ += bytes.size();
  redisReaderFeed(reader_, bytes.data(), bytes.size());
}

std::optional<Resp> RespReader::next() {
  void* complete = nullptr;
  if (redisReaderGetReply(reader_, &complete) != REDIS_OK || complete == nullptr) return std::nullopt;
  // hiredis keeps the buffer of a large reply until it is fed again, which is when the job has ended.
  if (reader_->pos == reader_->len && std::exchange(bytes_fed_, 0) > largest_kept_buffer) {
    redisReaderFree(std::exchange(reader_, make_flat_reader()));
    reader_->privdata = &partial_;
  }
  return std::exchange(partial_, {});
}

bool RespReader::garbled() const { return reader_->err != 0; }

}  // namespace queue
