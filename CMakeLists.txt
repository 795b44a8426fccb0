cmake_minimum_required(VERSION 3.22)
project(lookback VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Always-on flight recorder, tracer and profiler for Linux")

option(LOOKBACK_BUILD_TOOLS "Build the lookback command and the reader" ${PROJECT_IS_TOP_LEVEL})
option(LOOKBACK_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(LOOKBACK_BUILD_PYTHON "Build the Python package" ${PROJECT_IS_TOP_LEVEL})
option(LOOKBACK_BUILD_BENCH "Build the programs that bench/run measures" OFF)
option(LOOKBACK_INSTALL "Add the rules for 'cmake --install'" ${PROJECT_IS_TOP_LEVEL})
option(LOOKBACK_WERROR "Treat warnings as errors" OFF)
set(LOOKBACK_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
  enable_testing()
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  # Most of the compiler's time goes into headers, so a whole build is far quicker this way.
  option(CMAKE_UNITY_BUILD "Compile each target as one unit" ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0 CACHE STRING "Files to a unit; 0 for all")
else()
  # The including project's switch is for its own tests.
  set(BUILD_TESTING OFF)
endif()

if(LOOKBACK_SANITIZE)
  add_compile_options(
    -fsanitize=${LOOKBACK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LOOKBACK_SANITIZE})
endif()

include(cmake/Targets.cmake)

add_subdirectory(src/runtime)
include(cmake/Recording.cmake)
add_subdirectory(compat/lttng)

# The profile library stands in front of glibc's functions, and knows two machines' stacks.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h LOOKBACK_HAS_GLIBC)
if(LOOKBACK_HAS_GLIBC AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  add_subdirectory(src/profile)
endif()

# An interpreter can't load a library that needs a sanitizer's runtime.
if(LOOKBACK_BUILD_PYTHON AND NOT LOOKBACK_SANITIZE AND NOT CMAKE_CROSSCOMPILING AND LOOKBACK_HAS_GLIBC)
  add_subdirectory(adapters/python)
endif()

if(LOOKBACK_BUILD_TOOLS)
  include(cmake/Dependencies.cmake)
  foreach(folder IN ITEMS filter base model stream ctf packed foreign symbols buffer sources
      recorder reader state analysis output otlp sql top archive preload cli)
    add_subdirectory(src/${folder})
  endforeach()
  include(cmake/Reader.cmake)
endif()

if(LOOKBACK_BUILD_EXAMPLES OR LOOKBACK_BUILD_BENCH)
  add_subdirectory(examples/job_server)
  add_subdirectory(examples/shop)
endif()
if(LOOKBACK_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(LOOKBACK_BUILD_TOOLS AND BUILD_TESTING)
  add_subdirectory(tests)
endif()
if(LOOKBACK_INSTALL)
  include(cmake/Install.cmake)
endif()
