# Lookback beside other tools: collectors, a terminal, loggers, Python and Rust.
if(NOT TARGET lookback_profile)
  return()
endif()

lookback_add_test(adapters SOURCES collector_test.cpp languages_test.cpp top_test.cpp
  LINKS lookback_test_support)
target_compile_definitions(adapters_test PRIVATE
  ADAPTERS_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs" ADAPTERS_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  ADAPTERS_BINARY_DIR="${PROJECT_BINARY_DIR}" ADAPTERS_ARE_SANITIZED=${is_sanitized})

# The profile library is never sanitized, and neither is this.
lookback_add_subject(adapters adapters_server server.cpp OFF)
target_link_libraries(adapters_server PRIVATE lookback::profile)
target_compile_options(adapters_server PRIVATE "SHELL:-O1 -fno-optimize-sibling-calls -fno-sanitize=all")
target_link_options(adapters_server PRIVATE -fno-sanitize=all)

lookback_add_subject(adapters adapters_spans spans.c OFF)
target_link_libraries(adapters_spans PRIVATE lookback::lookback)
lookback_add_subject(adapters adapters_plugin plugin.cpp ON)
target_link_libraries(adapters_plugin PRIVATE lookback::lookback)
if(TARGET lookback_python)
  add_dependencies(adapters_test lookback_python)
endif()

find_package(spdlog QUIET)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(GLOG QUIET IMPORTED_TARGET libglog>=0.6)
endif()
if(spdlog_FOUND AND GLOG_FOUND)
  lookback_add_subject(adapters adapters_loggers loggers.cpp OFF)
  target_link_libraries(adapters_loggers PRIVATE lookback::lookback spdlog::spdlog PkgConfig::GLOG)
endif()
