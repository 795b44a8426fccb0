# Finds what the command and the tests need, and names everything that is missing in one message.
# The recording library needs nothing, so a build of it alone never reads this file.
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR}/modules)

set(lookback_missing_names "")
set(lookback_missing_packages "")

macro(lookback_require name debian_packages)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND lookback_missing_names ${name})
    list(APPEND lookback_missing_packages ${debian_packages})
  endif()
endmacro()

function(lookback_stop_if_missing who way_around)
  if(lookback_missing_names)
    list(JOIN lookback_missing_names ", " names)
    list(JOIN lookback_missing_packages " " packages)
    message(FATAL_ERROR " Missing for ${who}: ${names}\n"
      " On Debian or Ubuntu: apt-get install ${packages}\n ${way_around}")
  endif()
endfunction()

find_package(Threads REQUIRED)

lookback_require(Babeltrace2 libbabeltrace2-dev)
lookback_require(CLI11 libcli11-dev)
lookback_require(Elfutils "libdw-dev;libelf-dev")
lookback_require(fmt libfmt-dev)
lookback_require(nlohmann_json nlohmann-json3-dev)
lookback_require(protozero libprotozero-dev)
lookback_require(xxHash libxxhash-dev)
lookback_require(ZLIB zlib1g-dev)
lookback_require(Zydis libzydis-dev)
lookback_stop_if_missing("the lookback command"
  "To build the recording library alone, pass -DLOOKBACK_BUILD_TOOLS=OFF.")

if(BUILD_TESTING)
  lookback_require(GTest "libgtest-dev;libgmock-dev")
  lookback_require(rapidcheck librapidcheck-dev)
  lookback_stop_if_missing("the tests" "To build without them, pass -DBUILD_TESTING=OFF.")
endif()
