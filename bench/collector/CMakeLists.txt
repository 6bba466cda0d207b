stepscope_benchmark(range_cost range_cost.cpp)
target_include_directories(range_cost SYSTEM PRIVATE ${STEPSCOPE_CUPTI_INCLUDE})
target_link_libraries(range_cost PRIVATE ${CMAKE_DL_LIBS})
