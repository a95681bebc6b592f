#include "worker/runners/update_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "core/error.hpp"
#include "core/json_writer.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "worker/runners/warm_protocol.hpp"

namespace queue {
namespace {

constexpr std::size_t socket_name_digits = 16;
constexpr std::size_t socket_key_digits = 32;

std::string_view key_in(std::string_view address) {
  return address.substr(std::min(address.size(), socket_name_digits));
}

/// `call` is ::bind or ::connect.
OwnedFd socket_at(std::string_view address, int (*call)(int, const sockaddr*, socklen_t), const char* purpose) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const std::string text = "queue-" + std::string(address.substr(0, socket_name_digits));
  const auto size = offsetof(sockaddr_un, sun_path) + 1 + text.copy(&name.sun_path[1], text.size());
  OwnedFd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || call(socket.get(), reinterpret_cast<const sockaddr*>(&name), static_cast<socklen_t>(size)) != 0)
    throw StateError(std::string(purpose) + ": " + std::generic_category().message(errno));
  return socket;
}

}  // namespace

UpdateSocket::UpdateSocket(EventLoop& loop)
    : address_(random_name(socket_name_digits + socket_key_digits)),
      socket_(socket_at(address_, ::bind, "cannot open a socket for the progress of jobs")),
      watch_(loop, socket_.get()) {
  await_messages();
}

void UpdateSocket::await_messages() {
  watch_.when_readable([this] {
    read_messages();
    await_messages();
  });
}

void UpdateSocket::read_messages() {
  // More than the kernel lets wait, and yet a bound, so that a flood cannot hold up the worker.
  constexpr int messages_at_once = 1024;
  constexpr std::size_t longest_escape = 6;
  const std::string_view key = key_in(address_);
  std::array<char, max_progress_bytes + longest_escape * max_job_log_bytes + 256> buffer;
  for (int count = 0; count < messages_at_once; ++count) {
    const ssize_t size = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0) return;
    const std::string_view message(buffer.data(), static_cast<std::size_t>(size));
    if (!message.starts_with(key)) continue;
    try {
      WarmReply said = parse_reply(message.substr(key.size()));
      const auto listener = listeners_.find(said.id);
      if (said.update && listener != listeners_.end()) listener->second(*std::move(said.update));
    } catch (const InputError&) {
      // It is not from `queue progress`, which has checked all that it sends.
    }
  }
}

void UpdateSocket::stop_listening(const std::string& job) {
  read_messages();
  listeners_.erase(job);
}

void send_update(std::string_view address, std::string_view job, const JobUpdate& update) {
  constexpr const char* fault = "cannot reach this job's worker";
  JsonObject line;
  line.add("id", job);
  if (update.progress) line.add("progress", Json::verbatim(*update.progress));
  if (update.log) line.add("log", utf8_prefix(*update.log, max_job_log_bytes));
  const std::string message = std::string(key_in(address)) + line.text();
  const OwnedFd socket = socket_at(address, ::connect, fault);
  if (::send(socket.get(), message.data(), message.size(), 0) < 0)
    throw StateError(std::string(fault) + ": " + std::generic_category().message(errno));
}

}  // namespace queue
