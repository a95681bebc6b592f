// What a worker and the shim in a framework's process say to each other, on the descriptors of a warm handler.
//
// To the shim:
//   {"id","queue","bytes":N}, a newline and N bytes   a job and its message. With "discard":true the job was cancelled
//                                                     while it waited, and the framework only cleans up after it
//   {"stop":ID,"why":"timeout"|"cancelled","error"}   end that job through the framework. No job follows, and TERM does
//                                                     once the process has only stopped jobs. TERM without a stop is an
//                                                     interruption, which the framework must not record
// From the shim, once the framework has made its own writes, a warm handler's reply or:
//   {"id","ok":false,"handled":true,"error"}          the framework has dealt with the failure, so we do not retry it
//   {"id","ok":false,"unstarted":true}                the job was read but not begun. This also says "quiet"
//   {"quiet":true}                                    send no more jobs
#pragma once

#include "worker/runners/runner.hpp"
#include "worker/runners/warm_protocol.hpp"

namespace queue {

/// Between TERM and KILL after a stop line, for the job to unwind and the framework to record that.
inline constexpr Duration unwinding_time = 5s;

void append_shim_request(std::string& out, const Job& job);

/// Appends nothing for an interruption, after which the job runs again.
void append_shim_stop(std::string& out, const Job& job, const HandlerConfig& handler, Stop why);

/// A line that only says "quiet" has no id. Throws InputError, naming the cause, for a bad reply.
[[nodiscard]] WarmReply parse_shim_reply(std::string_view line);

}  // namespace queue
