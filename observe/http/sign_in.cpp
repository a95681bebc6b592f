#include "observe/http/sign_in.hpp"

#include <openssl/rand.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/random.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::string_view socket_prefix = "queue-dashboard-";
constexpr std::size_t socket_digits = 16;
constexpr std::size_t token_bytes = 24;
constexpr std::size_t max_answer_bytes = 32 << 10;
constexpr timeval patience_with_a_supervisor{.tv_sec = 3, .tv_usec = 0};
/// Any local user can connect, and must not be able to keep the supervisor's loop busy.
constexpr Duration pause_after_a_client = 5ms;

/// `join` is bind or connect.
bool join_abstract(decltype(&::connect) join, const OwnedFd& socket, std::string_view digits) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::string name = fmt::format("{}{}", socket_prefix, digits.substr(0, socket_digits));
  name.copy(address.sun_path + 1, name.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  return join(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

std::optional<uid_t> peer_user(const OwnedFd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid;
}

OwnedFd listening_socket() {
  OwnedFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!join_abstract(::bind, socket, random_name(socket_digits)) || ::listen(socket.get(), SOMAXCONN) != 0)
    throw InputError(fmt::format("--listen: cannot make a socket for `queue dashboard`: {}", std::strerror(errno)));
  return socket;
}

std::optional<SignIn> ask_supervisor(std::string_view digits) {
  const OwnedFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &patience_with_a_supervisor, sizeof(timeval));
  if (!join_abstract(::connect, socket, digits)) return std::nullopt;
  const bool is_own_user = peer_user(socket) == ::geteuid();
  if (!is_own_user && ::geteuid() != 0) return std::nullopt;
  std::string answer(max_answer_bytes, '\0');
  // With a timeout, a stop of this process interrupts the call.
  const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket.get(), answer.data(), answer.size(), MSG_WAITALL));
  answer.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  try {
    auto sign_in = decode_json<SignIn>(answer);
    sign_in.is_own_user = is_own_user;
    return sign_in;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

std::string token_from(const char* variable) {
  const char* token = std::getenv(variable);
  // A token that was read from a file often ends with a newline, which no header can carry.
  return std::string(trimmed(token != nullptr ? token : ""));
}

std::string new_token() {
  std::array<unsigned char, token_bytes> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw StateError("the system has no randomness for a token");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

SignInSocket::SignInSocket(EventLoop& loop, const SignIn& sign_in)
    : answer_(encode_json(sign_in)), socket_(listening_socket()), watch_(loop, socket_.get()), pause_(loop) {
  await_client();
}

void SignInSocket::await_client() {
  watch_.when_readable([this] {
    const OwnedFd client(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (const auto user = peer_user(client); user == ::geteuid() || user == uid_t{0})
      ::send(client.get(), answer_.data(), answer_.size(), MSG_NOSIGNAL);
    pause_.after(pause_after_a_client, [this] { await_client(); });
  });
}

std::vector<SignIn> find_sign_ins() {
  const std::string marker = fmt::format(" @{}", socket_prefix);
  std::set<std::string> names;
  std::ifstream sockets("/proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    if (const std::size_t at = line.find(marker); at != std::string::npos)
      names.insert(line.substr(at + marker.size()));
  }
  std::vector<SignIn> found;
  for (const std::string& digits : names) {
    if (auto sign_in = ask_supervisor(digits)) found.push_back(std::move(*sign_in));
  }
  std::ranges::sort(found, {}, &SignIn::address);
  return found;
}

}  // namespace queue
