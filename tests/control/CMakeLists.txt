# With the static library, so that a copy of it runs as any user. The plugin uses that copy.
add_executable(control_service programs/service.cpp)
lookback_configure(control_service)
target_link_libraries(control_service PRIVATE lookback::static Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(control_service PROPERTIES ENABLE_EXPORTS ON)

add_library(control_plugin MODULE programs/plugin.cpp)
lookback_configure(control_plugin)

add_library(control_slow_symbols MODULE programs/slow_symbols.cpp)
lookback_configure(control_slow_symbols)
target_compile_options(control_slow_symbols PRIVATE -fno-sanitize=all)
target_link_options(control_slow_symbols PRIVATE -fno-sanitize=all)

# Through the shared reader library, as a user's program.
add_executable(control_follower programs/follower.cpp)
lookback_configure(control_follower)
target_link_libraries(control_follower PRIVATE lookback_reader)

foreach(program IN ITEMS control_service control_follower)
  target_include_directories(${program} PRIVATE ${lookback_SOURCE_DIR}/tests)
endforeach()

lookback_add_test(control
  SOURCES archive_test.cpp cores_test.cpp fixture.cpp followers_test.cpp library_test.cpp
    live_test.cpp recorders_test.cpp soak_test.cpp spans_test.cpp spelling_test.cpp stacks_test.cpp
    stalls_test.cpp strangers_test.cpp stress_test.cpp watch_test.cpp
  LINKS e2e_fixture lookback_reader_part lookback_sources)
target_compile_definitions(control_test PRIVATE
  CONTROL_SERVICE="$<TARGET_FILE:control_service>"
  CONTROL_PLUGIN="$<TARGET_FILE:control_plugin>"
  CONTROL_FOLLOWER="$<TARGET_FILE:control_follower>"
  CONTROL_SLOW_SYMBOLS="$<TARGET_FILE:control_slow_symbols>"
  CONTROL_JOB_SERVER="$<TARGET_FILE:job_server>"
  CONTROL_IS_SANITIZED=${is_sanitized})
add_dependencies(control_test control_service control_plugin control_follower control_slow_symbols
  job_server)
