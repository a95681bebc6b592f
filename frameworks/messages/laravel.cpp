#include "frameworks/messages/laravel.hpp"

#include <algorithm>

#include "frameworks/messages/loose_json.hpp"
#include "frameworks/messages/php_value.hpp"

namespace queue {
namespace {

bool is_namespaced_class(std::string_view name) {
  return name.find('\\') != std::string_view::npos && std::ranges::all_of(name, [](char each) {
           const auto byte = static_cast<unsigned char>(each);
           const auto letter = byte | 0x20U;
           return (letter >= 'a' && letter <= 'z') || (byte >= '0' && byte <= '9') || byte == '_' || byte == '\\' ||
                  byte >= 0x80;
         });
}

/// The application's object within a command of Laravel's own.
PhpValue carried_by(const PhpValue& command) {
  const std::string_view name = command.class_name();
  if (name == R"(Illuminate\Mail\SendQueuedMailable)") return command.child("mailable");
  if (name == R"(Illuminate\Notifications\SendQueuedNotifications)") return command.child("notification");
  if (name == R"(Illuminate\Broadcasting\BroadcastEvent)") return command.child("event");
  if (name == R"(Illuminate\Events\CallQueuedListener)") return command.child("data").child("0");
  return command;
}

}  // namespace

LaravelMessage::LaravelMessage(std::string_view message) {
  const auto [job, display_name, data] = loose_json::members(message, "job", "displayName", "data");
  if (job.size() <= 2 || !job.starts_with('"')) {
    head_.fault = loose_json::is_object(message) ? R"(it names no "job")" : "it is not a JSON object";
    return;
  }
  const auto [command_name, command] = loose_json::members(data, "commandName", "command");
  data_ = data;
  head_.job_class = loose_json::string_value(command_name);
  if (head_.job_class.empty()) {
    const std::string handler = loose_json::string_value(job);
    head_.job_class = handler.substr(0, handler.find('@', 1));
  } else {
    encoded_command_ = command;
  }
  if (display_name == command_name) return;
  // A wrapper displays what it carries. But a job's own displayName() may differ for each job, so it is no class.
  head_.other_name = loose_json::string_value(display_name);
  const bool is_wrapper = head_.job_class.starts_with("Illuminate\\") || is_namespaced_class(head_.other_name);
  if (is_wrapper && !head_.other_name.empty()) head_.job_class.swap(head_.other_name);
}

std::optional<std::string> LaravelMessage::argument(ArgumentPath path) {
  if (encoded_command_.empty()) {
    std::string_view value = data_;
    for (const std::string_view step : path.subspan(1)) value = loose_json::child(value, step);
    return loose_json::scalar_text(value);
  }
  if (!command_) command_ = loose_json::string_value(encoded_command_);
  const PhpValue command(*command_);
  PhpValue value = carried_by(command).child(path[1]);
  if (!value.exists()) value = command.child(path[1]);
  for (const std::string_view step : path.subspan(2)) value = value.child(step);
  if (value.class_name() == R"(Illuminate\Contracts\Database\ModelIdentifier)") value = value.child("id");
  return value.text();
}

}  // namespace queue
