find_package(GTest REQUIRED)
include(GoogleTest)
stepscope_add_subfolders(tests)
