#include "fleet/calls.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace queue {

std::vector<std::string> arguments_of(const std::string& supervisor, const JoinRequest& request) {
  return {supervisor, encode_json(request)};
}

JoinReply parse_join_reply(const std::vector<std::string>& parts) {
  JoinReply reply;
  if (parts.empty() || !boost::describe::enum_from_string(parts[0].c_str(), reply.status))
    throw std::runtime_error("the store's reply to `join` has an unknown status");
  if (parts.size() > 1) reply.profiles = parts[1];
  for (std::size_t i = 2; i + 1 < parts.size(); i += 2) reply.others[parts[i]] = parts[i + 1];
  return reply;
}

std::vector<std::string> arguments_of(const std::string& supervisor, const BeatRequest& request) {
  std::vector<std::string> arguments{supervisor, request.report};
  arguments.insert(arguments.end(), request.profiles.begin(), request.profiles.end());
  arguments.push_back(std::to_string(request.clock));
  return arguments;
}

std::vector<std::string> arguments_of(const std::string& supervisor, const ReleaseRequest& request) {
  return {supervisor, encode_json(request)};
}

Hint parse_hint(std::string_view text, std::string_view supervisor) {
  const std::string word(text.substr(0, text.find(' ')));
  const std::string_view rest = text.substr(std::min(text.size(), word.size() + 1));
  Hint hint;
  boost::describe::enum_from_string(word.c_str(), hint.kind);
  if (hint.kind == Hint::Kind::wake && !rest.empty() && rest != supervisor) hint.kind = Hint::Kind::standby;
  if (hint.kind == Hint::Kind::cancel) hint.job = rest;
  std::int64_t delay = 0;
  if (hint.kind == Hint::Kind::due) std::from_chars(rest.data(), rest.data() + rest.size(), delay);
  hint.delay = std::chrono::milliseconds(delay);
  return hint;
}

}  // namespace queue
