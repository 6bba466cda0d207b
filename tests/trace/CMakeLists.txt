find_package(SQLite3 REQUIRED)

stepscope_test(trace stepscope_trace SQLite::SQLite3 ${ZSTD_LIBRARY})
