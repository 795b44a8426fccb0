cmake_minimum_required(VERSION 3.22)
project(lookback VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Always-on flight recorder, tracer and profiler for Linux")

option(LOOKBACK_BUILD_TOOLS "Build the lookback command and the reader" ${PROJECT_IS_TOP_LEVEL})
option(LOOKBACK_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  include(CTest)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)

add_subdirectory(src/runtime)

if(LOOKBACK_BUILD_TOOLS)
  find_package(fmt REQUIRED)
  foreach(folder IN ITEMS filter model ctf export capture cli)
    add_subdirectory(src/${folder})
  endforeach()
  if(BUILD_TESTING)
    add_subdirectory(tests)
  endif()
endif()
