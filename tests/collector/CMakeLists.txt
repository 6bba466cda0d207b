function(collector_test_program name)
  add_executable(${name} ${ARGN})
  stepscope_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

collector_test_program(dump_trace dump_trace.cpp)
target_compile_options(dump_trace PRIVATE -O0)
target_link_libraries(dump_trace PRIVATE stepscope_trace nlohmann_json::nlohmann_json)
