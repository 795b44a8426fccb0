# Settings shared by every target of this project. None of them reaches a user's targets.
function(lookback_configure target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF C_STANDARD 11
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE
    ${lookback_SOURCE_DIR}/include ${lookback_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${LOOKBACK_WERROR}>:-Werror>
    # In a unit of several sources, GCC takes each of them for a header.
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  # GCC warns of every reference that intern() returns for a temporary.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
  endif()
endfunction()

# Gives the users of a library the public headers.
function(lookback_publish target)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${lookback_SOURCE_DIR}/include>)
endfunction()

# One folder of src/ as a static library named lookback_NAME.
function(lookback_add_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;LINKS")
  add_library(lookback_${name} STATIC ${part_SOURCES})
  lookback_configure(lookback_${name})
  # Otherwise GCC inlines no function that a shared library might export.
  target_compile_options(lookback_${name} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  target_link_libraries(lookback_${name} PUBLIC ${part_LINKS})
endfunction()

# One GoogleTest program named NAME_test. Its tests are labelled NAME, and also `slow` if SLOW is
# given, which leaves them out of the sanitizer runs.
# With ALONE, no other test runs beside one of these.
function(lookback_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "SLOW;ALONE" "" "SOURCES;LINKS")
  add_executable(${name}_test ${test_SOURCES})
  lookback_configure(${name}_test)
  target_include_directories(${name}_test PRIVATE ${lookback_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${test_LINKS} GTest::gmock GTest::gtest_main)
  # Optimising assertions takes far longer than it saves. What they call is optimised as usual.
  target_compile_options(${name}_test PRIVATE -O0)
  # Test discovery splits a list of labels, so there is one; `ctest -L` matches any part of it.
  set(label ${name})
  if(test_SLOW)
    set(label ${name},slow)
  endif()
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 300 LABELS ${label} RUN_SERIAL ${test_ALONE})
endfunction()
