# Settings shared by every target of this project. None of them reaches a user's targets.
function(lookback_configure target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE
    ${lookback_SOURCE_DIR}/include ${lookback_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${LOOKBACK_WERROR}>:-Werror>)
endfunction()

# One folder of src/ as a static library named lookback_NAME.
function(lookback_add_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;LINKS")
  add_library(lookback_${name} STATIC ${part_SOURCES})
  lookback_configure(lookback_${name})
  target_link_libraries(lookback_${name} PUBLIC ${part_LINKS})
endfunction()

# One GoogleTest program named NAME_test.
function(lookback_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LINKS")
  add_executable(${name}_test ${test_SOURCES})
  lookback_configure(${name}_test)
  target_include_directories(${name}_test PRIVATE ${lookback_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${test_LINKS} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 300 LABELS ${name})
endfunction()
