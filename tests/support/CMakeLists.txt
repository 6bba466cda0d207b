stepscope_library(test_support)
target_link_libraries(stepscope_test_support PUBLIC stepscope_analyzer)
set_source_files_properties(paths.cpp PROPERTIES
  COMPILE_DEFINITIONS STEPSCOPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
