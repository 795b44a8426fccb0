find_package(Threads REQUIRED)

add_executable(job_server main.cpp options.cpp server.cpp)
lookback_configure(job_server)
target_link_libraries(job_server PRIVATE lookback::lookback Threads::Threads)
set_target_properties(job_server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${lookback_BINARY_DIR}/bin)
