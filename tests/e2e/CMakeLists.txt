add_subdirectory(programs)

add_library(e2e_fixture STATIC fixture.cpp)
lookback_configure(e2e_fixture)
target_link_libraries(e2e_fixture PUBLIC lookback_test_support)
target_compile_options(e2e_fixture PRIVATE -O1)
target_compile_definitions(e2e_fixture PUBLIC E2E_PROGRAM="$<TARGET_FILE:e2e_program>")
add_dependencies(e2e_fixture e2e_program)

lookback_add_test(e2e SOURCES accounts_test.cpp errors_test.cpp settings_test.cpp
  standard_types_test.cpp values_test.cpp
  LINKS e2e_fixture)

# The rest crash on purpose, replace malloc, or do what the sanitizers' run-times forbid.
if(LOOKBACK_SANITIZE)
  return()
endif()

lookback_add_test(e2e_hosts SLOW
  SOURCES crashes_test.cpp keeping_test.cpp machines_test.cpp programs_test.cpp sites_test.cpp
    toolchains_test.cpp
  LINKS e2e_fixture)
target_compile_definitions(e2e_hosts_test PRIVATE
  E2E_SOURCE_DIR="${lookback_SOURCE_DIR}"
  E2E_SHARED_LIBRARY="$<TARGET_FILE:lookback_shared>"
  E2E_STATIC_LIBRARY="$<TARGET_FILE:lookback_static>"
  E2E_INTERPOSED="$<TARGET_FILE:e2e_interposed>"
  E2E_LOCKER="$<TARGET_FILE:e2e_locker>"
  E2E_SHIFTED_CLOCKS="$<TARGET_FILE:e2e_shifted_clocks>"
  E2E_PLUGIN_HOST="$<TARGET_FILE:e2e_plugin_host>"
  E2E_PLUGIN_SHARED="$<TARGET_FILE:e2e_plugin_shared>"
  E2E_PLUGIN_FIRST="$<TARGET_FILE:e2e_plugin_first>"
  E2E_PLUGIN_SECOND="$<TARGET_FILE:e2e_plugin_second>")
add_dependencies(e2e_hosts_test e2e_interposed e2e_locker e2e_plugin_host e2e_shifted_clocks)
