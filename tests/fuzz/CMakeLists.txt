find_package(simdjson REQUIRED)

add_library(stepscope_fuzz_targets STATIC targets.cpp)
stepscope_configure(stepscope_fuzz_targets)
target_link_libraries(stepscope_fuzz_targets PRIVATE stepscope_analyzer simdjson::simdjson)
stepscope_test(fuzz stepscope_fuzz_targets)

# tests/fuzz/run makes a build of its own, with clang and these flags.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer fuzzer.cpp)
  stepscope_configure(fuzzer)
  target_link_libraries(fuzzer PRIVATE stepscope_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
