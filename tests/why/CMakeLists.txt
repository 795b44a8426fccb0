# The profile library, `run` and `summary`, on programs whose stalls have a known cause.
if(NOT TARGET lookback_profile)
  return()
endif()

# Beside a busy test, a planted stall may truly be one of waiting for a CPU.
lookback_add_test(why ALONE
  SOURCES causes_test.cpp endings_test.cpp hangs_test.cpp manners_test.cpp outliers_test.cpp
    parts_test.cpp paths_test.cpp trace_context_test.cpp usage_test.cpp
  LINKS lookback_test_support lookback_analysis)
target_compile_definitions(why_test PRIVATE WHY_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs")
target_compile_definitions(why_test PRIVATE WHY_CONFINE="$<TARGET_FILE:profiled_confine>")
add_dependencies(why_test profiled_confine)

# The profile library is never sanitized, and neither are these. They have no frame pointers.
function(why_program target source)
  lookback_add_subject(why ${target} ${source} OFF)
  target_include_directories(${target} PRIVATE ${lookback_SOURCE_DIR}/tests)
  target_compile_options(${target} PRIVATE
    "SHELL:-O1 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-sanitize=all")
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()

add_library(why_slow_disk SHARED programs/slow_disk.cpp)
lookback_configure(why_slow_disk)
target_compile_options(why_slow_disk PRIVATE -fno-sanitize=all)
target_link_options(why_slow_disk PRIVATE -fno-sanitize=all)

find_package(SQLite3 QUIET)
if(SQLite3_FOUND)
  why_program(why_causes causes.cpp lookback::profile why_slow_disk SQLite::SQLite3)
endif()
why_program(why_service service.cpp lookback::profile)
why_program(why_manners manners.cpp)
why_program(why_interruptions interruptions.cpp)
why_program(why_chains chains.cpp lookback::profile why_slow_disk)
why_program(why_peers peers.cpp lookback::profile why_slow_disk)
why_program(why_traces traces.c lookback::profile)
if(TARGET shop_front)
  add_dependencies(why_test shop_front shop_store)
  target_compile_definitions(why_test PRIVATE SHOP_PROGRAMS="$<TARGET_FILE_DIR:shop_front>")
endif()
if(NOT LOOKBACK_SANITIZE)
  why_program(why_service_plain service.cpp lookback::lookback)
  why_program(why_service_static service.cpp lookback::static)
endif()
