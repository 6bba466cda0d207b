find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(stepscope ${sources})
stepscope_configure(stepscope)
target_compile_definitions(stepscope PRIVATE STEPSCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(stepscope PRIVATE stepscope_report CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(stepscope stepscope_collector)
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O1)
