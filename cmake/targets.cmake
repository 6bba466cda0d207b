# Each folder is one target, made of every .cpp file below it.

function(stepscope_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  # Designated initialisers that leave members at their defaults are house style.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(STEPSCOPE_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# stepscope_library(name) makes the static library stepscope_<name> from the current folder.
function(stepscope_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(stepscope_${name} STATIC ${sources})
  target_include_directories(stepscope_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  stepscope_configure(stepscope_${name})
endfunction()

# stepscope_test(name libraries...) makes <name>_test from the current folder's *_test.cpp files.
function(stepscope_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  stepscope_configure(${name}_test)
  # Test code is slow to optimise and gains nothing from it.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name}_test PRIVATE stepscope_test_support GTest::gmock GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

# stepscope_benchmark(name sources...) makes a program that only the `benchmarks` target builds.
function(stepscope_benchmark name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  stepscope_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
  add_dependencies(benchmarks ${name})
endfunction()

function(stepscope_add_subfolders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
