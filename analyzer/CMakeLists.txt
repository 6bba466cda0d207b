find_library(RE2_LIBRARY re2 REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

stepscope_library(analyzer)
target_link_libraries(stepscope_analyzer PUBLIC stepscope_trace PRIVATE ${RE2_LIBRARY} ${ZSTD_LIBRARY})
