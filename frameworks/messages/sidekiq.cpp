#include "frameworks/messages/sidekiq.hpp"

#include <charconv>

#include "frameworks/messages/loose_json.hpp"

namespace queue {
namespace {

/// As Sidekiq's own pages name a mail: "UserMailer#welcome".
std::string mailer_action(std::string_view arguments) {
  return loose_json::string_value(loose_json::child(arguments, "0")) + '#' +
         loose_json::string_value(loose_json::child(arguments, "1"));
}

/// ActiveJob writes a record as its GlobalID, and a symbol, a date or a decimal as a hash with a `value`.
std::optional<std::string> active_job_text(std::string_view value) {
  if (!value.starts_with('{')) return loose_json::scalar_text(value);
  const auto [global_id, serializer, inner] = loose_json::members(value, "_aj_globalid", "_aj_serialized", "value");
  return loose_json::scalar_text(serializer.empty() ? global_id : inner);
}

/// Undoes Ruby's CGI.escape.
std::string cgi_unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char* digits = text.data() + at + 1;
    unsigned char byte = 0;
    if (text[at] == '%' && at + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      plain += static_cast<char>(byte);
      at += 2;
    } else {
      plain += text[at] == '+' ? ' ' : text[at];
    }
  }
  return plain;
}

/// The 7 of "gid://app/Account/7?tenant=x".
std::optional<std::string> id_of_record(std::string_view value) {
  const std::string global_id = loose_json::string_value(loose_json::child(value, "_aj_globalid"));
  std::string_view rest = std::string_view(global_id).substr(0, global_id.find('?'));
  for (int slashes = 0; slashes < 4; ++slashes) {
    const std::size_t slash = rest.find('/');
    if (slash == std::string_view::npos) return std::nullopt;
    rest.remove_prefix(slash + 1);
  }
  return cgi_unescaped(rest);
}

}  // namespace

SidekiqMessage::SidekiqMessage(std::string_view message) {
  const auto [own_class, wrapped, queue, args] = loose_json::members(message, "class", "wrapped", "queue", "args");
  head_.job_class = loose_json::string_value(own_class);
  head_.queue = loose_json::string_value(queue);
  args_ = args;
  if (head_.job_class.empty()) {
    head_.fault = loose_json::is_object(message) ? R"(it names no "class")" : "it is not a JSON object";
    return;
  }
  if (wrapped.empty() && head_.job_class.find("ActiveJob::") == std::string::npos) return;

  // Other libraries set `wrapped` too, around arguments of their own.
  const auto [active_class, arguments] = loose_json::members(loose_json::child(args, "0"), "job_class", "arguments");
  if (!active_class.empty()) args_ = arguments;
  std::string inner = loose_json::string_value(wrapped.starts_with('"') ? wrapped : active_class);
  if (inner.empty()) return;
  head_.job_class = std::move(inner);
  if (head_.job_class.ends_with("DeliveryJob")) head_.other_name = mailer_action(args_);
}

std::optional<std::string> SidekiqMessage::argument(ArgumentPath path) const {
  std::string_view value = args_;
  if (path.front() == "kwargs") {
    value = loose_json::last_element(args_);
    if (!value.starts_with('{')) return std::nullopt;
  }
  for (const std::string_view step : path.subspan(1, path.size() - 2)) value = loose_json::child(value, step);
  const std::string_view last = loose_json::child(value, path.back());
  return last.empty() && path.back() == "id" ? id_of_record(value) : active_job_text(last);
}

}  // namespace queue
