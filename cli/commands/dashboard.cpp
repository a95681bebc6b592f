#include <fmt/core.h>

#include <cctype>
#include <cstdlib>
#include <filesystem>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "config/load.hpp"
#include "core/text.hpp"
#include "observe/http/sign_in.hpp"

namespace queue {
namespace {

/// The config is not read: it may be broken, or need secrets that only the service has.
std::vector<SignIn> sign_ins_for(const Arguments& arguments) {
  std::vector<SignIn> found = find_sign_ins();
  const auto config = find_config(arguments.text("--config"));
  const char* variable = std::getenv("QUEUE_NAMESPACE");
  const std::string name_space = arguments.text("--namespace").value_or(variable != nullptr ? variable : "");
  std::erase_if(found, [&](const SignIn& each) {
    std::error_code gone;
    return (config && !std::filesystem::equivalent(*config, each.config, gone)) ||
           (!name_space.empty() && name_space != each.name_space);
  });
  if (!found.empty()) return found;
  throw StateError(fmt::format(
      "no supervisor{} serves a dashboard on this machine\nStart one with `queue work --listen 9090`, and run this as "
      "its user or as root. Beyond loopback it needs $QUEUE_HTTP_TOKEN or $QUEUE_HTTP_ADMIN_TOKEN.",
      config ? " of " + printable(*config) : ""));
}

/// A token from this environment goes into no link that another user's process has named.
std::string token_for(const SignIn& sign_in) {
  if (sign_in.token || !sign_in.is_own_user) return sign_in.token.value_or("");
  const std::string admin = token_from(admin_token_variable);
  return admin.empty() ? token_from(read_token_variable) : admin;
}

/// The token is in the fragment, which a browser sends to no server and so to no log.
std::string sign_in_link(const std::string& address, std::string_view token) {
  const bool is_everywhere = address.starts_with("[::]:") || address.starts_with("0.0.0.0:");
  std::string link =
      fmt::format("http://{}/{}", is_everywhere ? "127.0.0.1" + address.substr(address.rfind(':')) : address,
                  token.empty() ? "" : "#token=");
  for (const char each : token) {
    const auto byte = static_cast<unsigned char>(each);
    link += std::isalnum(byte) != 0 || each == '-' || each == '_' ? std::string(1, each) : fmt::format("%{:02X}", byte);
  }
  return printable(link);
}

ExitStatus run_dashboard(const Arguments& arguments) {
  JsonArray list;
  std::string lines;
  bool lacks_token = false;
  for (const SignIn& each : sign_ins_for(arguments)) {
    const std::string token = token_for(each);
    const std::string link = sign_in_link(each.address, token);
    lacks_token = lacks_token || token.empty();
    lines += link + '\n';
    list.add(JsonObject()
                 .add("url", link)
                 .add("token", token.empty() ? Json(nullptr) : Json(token))
                 .add("namespace", each.name_space)
                 .add("config", each.config));
  }
  print(arguments.json() ? list.line() : lines);
  if (lacks_token)
    tell("the page will ask for the supervisor's $QUEUE_HTTP_TOKEN or $QUEUE_HTTP_ADMIN_TOKEN", "note: ");
  return ExitStatus::done;
}

}  // namespace

Command dashboard_command() {
  return {.name = "dashboard",
          .summary = "Print a link that signs in to the dashboard of a supervisor on this machine",
          .examples = {"queue dashboard", "xdg-open \"$(queue dashboard)\""},
          .run = run_dashboard};
}

}  // namespace queue
