#include "supervisor/backlog_counter.hpp"

#include "core/typed_json.hpp"

namespace queue {

void BacklogCounter::survey(std::int64_t offset) {
  link_.call("survey", {encode_json(SurveyRequest{claimant_(), offset})}, [this](const StoreReply& reply) {
    if (reply.error) return machine_.on_call_failed(Clock::now());
    machine_.on_reply(decode_json<SurveyReply>(reply.parts.at(0)), Clock::now());
  });
}

void BacklogCounter::ask_pending(PendingRequest request, std::function<void(bool)> on_answer) {
  const std::string text = encode_json(request);
  link_.call("pending", {text},
             [this, request = std::move(request), on_answer = std::move(on_answer)](const StoreReply& reply) mutable {
               if (reply.error) return on_answer(true);
               const auto answer = decode_json<PendingReply>(reply.parts.at(0));
               if (answer.pending || !answer.pending_after) return on_answer(answer.pending);
               request.pending_after = *answer.pending_after;
               ask_pending(std::move(request), std::move(on_answer));
             });
}

}  // namespace queue
