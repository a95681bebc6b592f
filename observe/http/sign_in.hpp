// How `queue dashboard` learns a supervisor's address and token: from an abstract Unix socket, which answers only the
// supervisor's own user and root. So no secret lies on a disk, and no folder has to be writable.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/owned_fd.hpp"
#include "core/typed_json.hpp"
#include "process/event_loop.hpp"

namespace queue {

inline constexpr const char* read_token_variable = "QUEUE_HTTP_TOKEN";
inline constexpr const char* admin_token_variable = "QUEUE_HTTP_ADMIN_TOKEN";

/// Empty if the variable is not set.
[[nodiscard]] std::string token_from(const char* variable);
[[nodiscard]] std::string new_token();

struct SignIn {
  std::string address;  ///< such as "127.0.0.1:9090"
  std::string config;   ///< its path
  std::string name_space;
  std::optional<std::string> token;  ///< only one that the supervisor made itself
  bool is_own_user = false;          ///< set by `find_sign_ins`
};
BOOST_DESCRIBE_STRUCT(SignIn, (), (address, config, name_space, token))

class SignInSocket {
 public:
  /// Throws InputError if it cannot listen.
  SignInSocket(EventLoop& loop, const SignIn& sign_in);

 private:
  void await_client();

  std::string answer_;
  OwnedFd socket_;
  Watch watch_;
  Timer pause_;
};

/// Those of the supervisors on this machine that answer this user.
[[nodiscard]] std::vector<SignIn> find_sign_ins();

}  // namespace queue
