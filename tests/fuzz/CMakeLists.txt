# Each NAME.cpp here is the libFuzzer program NAME_fuzz. They need a build of their own:
#   CXX=clang++ cmake -B build/fuzz -DQUEUE_FUZZ=ON && cmake --build build/fuzz --target fuzzers
#   build/fuzz/bin/config_fuzz -dict=tests/fuzz/words.dict -max_total_time=60
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "QUEUE_FUZZ needs libFuzzer: configure with CXX=clang++")
endif()

set(fuzzed queue_core queue_config queue_probe)
foreach(library IN LISTS fuzzed)
  target_compile_options(${library} PUBLIC -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  target_link_options(${library} INTERFACE -fsanitize=fuzzer-no-link,address,undefined)
endforeach()

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name}_fuzz ${source})
  target_link_libraries(${name}_fuzz PRIVATE ${fuzzed})
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}_fuzz)
endforeach()
