// Short ways to ask what a message is routed to.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "core/json_text.hpp"
#include "frameworks/routing.hpp"

namespace queue::routed {

inline HandlerConfig handler_with(Framework framework, std::string_view group_template) {
  HandlerConfig handler;
  handler.framework = framework;
  handler.jobs["*"].group = group_template;
  return handler;
}

inline Routing route(Framework framework, std::string_view message, std::string_view group_template = "t") {
  return route_message(handler_with(framework, group_template), message);
}

/// The text of an argument such as "args.0", else "(lacking)" or "(unreadable)".
inline std::string argument(Framework framework, std::string_view message, std::string_view path) {
  const Routing routing = route(framework, message, fmt::format("t:{{{}}}", path));
  if (routing.fault) return "(unreadable)";
  return routing.lacks == path && routing.options.group == "t:" ? "(lacking)" : routing.options.group.value().substr(2);
}

inline std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

inline std::string sidekiq_job(std::string_view args) {
  return fmt::format(
      R"({{"retry":1,"queue":"default","args":{},"class":"SummarizeJob","jid":"26337444fce67cbf9c92d351",)"
      R"("created_at":1798776122.8021092,"enqueued_at":1798776122.802255}})",
      args);
}

inline std::string base64(std::string_view bytes) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view three = bytes.substr(at, 3);
    std::size_t bits = 0;
    for (std::size_t n = 0; n < 3; ++n)
      bits = bits << 8U | (n < three.size() ? static_cast<unsigned char>(three[n]) : 0U);
    for (std::size_t n = 0; n < 4; ++n) text += n <= three.size() ? alphabet[bits >> (18 - 6 * n) & 63U] : '=';
  }
  return text;
}

inline std::string celery_envelope(std::string_view body, std::string_view headers,
                                   std::string_view content_type = "application/json") {
  return fmt::format(
      R"({{"body": "{}", "content-encoding": "utf-8", "content-type": "{}", "headers": {{{}}}, )"
      R"("properties": {{"delivery_mode": 2, "delivery_info": {{"exchange": "", "routing_key": "celery"}}, )"
      R"("priority": 0, "body_encoding": "base64", "delivery_tag": "9cc0b600"}}}})",
      base64(body), content_type, headers);
}

inline std::string celery_task(std::string_view args, std::string_view kwargs = "{}") {
  return celery_envelope(fmt::format(R"([{}, {}, {{"callbacks": null, "chain": null}}])", args, kwargs),
                         R"("lang": "py", "task": "app.summarize", "id": "63c760a5", "eta": null)");
}

inline std::string laravel_envelope(std::string_view display_name, std::string_view command_name,
                                    std::string_view command) {
  return fmt::format(R"({{"uuid":"6cf70542","displayName":{},"job":"Illuminate\\Queue\\CallQueuedHandler@call",)"
                     R"("maxTries":2,"data":{{"commandName":{},"command":{}}},"id":"oHVcqqim","attempts":0}})",
                     json_string(display_name), json_string(command_name), json_string(command));
}

inline std::string laravel_job(std::string_view command) {
  return laravel_envelope(R"(App\Job)", R"(App\Job)", command);
}

}  // namespace queue::routed
