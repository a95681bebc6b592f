# Each NAME.cpp here is the libFuzzer program NAME_fuzz. `./dev fuzz` builds and runs them, starting from the
# valid inputs in inputs/NAME, so that even a run of a few seconds gets past the first syntax error.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "QUEUE_FUZZ needs libFuzzer: configure with CXX=clang++")
endif()

set(fuzzed queue_core queue_config queue_probe)
foreach(library IN LISTS fuzzed)
  target_compile_options(${library} PUBLIC -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  target_link_options(${library} INTERFACE -fsanitize=fuzzer-no-link,address,undefined)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name}_fuzz ${source})
  target_link_libraries(${name}_fuzz PRIVATE ${fuzzed})
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
endforeach()

# Only the parsers of these folders: the rest is slow to compile.
target_sources(warm_reply_fuzz PRIVATE ../../worker/runners/outcomes.cpp ../../worker/runners/warm_protocol.cpp
                                       ../../worker/runners/shim_protocol.cpp)
# outcomes.cpp also describes how a process ended. Dropping that unused code saves building process/.
target_compile_options(warm_reply_fuzz PRIVATE -ffunction-sections)
target_link_options(warm_reply_fuzz PRIVATE LINKER:--gc-sections,-z,start-stop-gc)
target_sources(job_entry_fuzz PRIVATE ../../jobs/job.cpp)
target_sources(redis_reply_fuzz PRIVATE ../../redis/refusal.cpp ../../redis/resp.cpp ../../redis/server_facts.cpp)
target_link_libraries(redis_reply_fuzz PRIVATE PkgConfig::hiredis)
file(GLOB message_readers CONFIGURE_DEPENDS ../../frameworks/messages/*.cpp)
target_sources(message_fuzz PRIVATE ../../frameworks/routing.cpp ${message_readers})
