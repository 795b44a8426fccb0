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

# A library that only one feature needs. The target lookback_optional_NAME always exists: it links
# the library if that was found, and defines LOOKBACK_HAS_NAME, in capitals, as 1 or 0.
macro(lookback_optional name target debian_package feature)
  find_package(${name} QUIET)
  string(TOUPPER LOOKBACK_HAS_${name} lookback_macro)
  add_library(lookback_optional_${name} INTERFACE)
  if(${name}_FOUND)
    target_link_libraries(lookback_optional_${name} INTERFACE ${target})
    target_compile_definitions(lookback_optional_${name} INTERFACE ${lookback_macro}=1)
  else()
    target_compile_definitions(lookback_optional_${name} INTERFACE ${lookback_macro}=0)
    message(NOTICE "Lookback is built without ${feature}, because ${name} is missing or too old. "
      "On Debian, install ${debian_package}.")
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

lookback_require(CLI11 libcli11-dev)
lookback_require(Elfutils "libdw-dev;libelf-dev")
lookback_require(fmt libfmt-dev)
lookback_require(nlohmann_json nlohmann-json3-dev)
lookback_require(protozero libprotozero-dev)
lookback_require(xxHash libxxhash-dev)
lookback_require(ZLIB zlib1g-dev)
lookback_stop_if_missing("the lookback command"
  "To build the recording library alone, pass -DLOOKBACK_BUILD_TOOLS=OFF.")

lookback_optional(Babeltrace2 Babeltrace2::babeltrace2 libbabeltrace2-dev "other tools' CTF traces")
lookback_optional(CURL CURL::libcurl libcurl4-openssl-dev "OTLP over HTTP")
lookback_optional(LibArchive LibArchive::LibArchive libarchive-dev "archives and compressed files")
lookback_optional(Libiberty Libiberty::iberty libiberty-dev "Rust's function names")
lookback_optional(Ncurses Ncurses::ncursesw libncurses-dev "the full screen of top")
lookback_optional(SQLite3 SQLite::SQLite3 libsqlite3-dev "lookback sql")
lookback_optional(Traceevent Traceevent::traceevent libtraceevent-dev
  "the kernel's tracepoints and probes")
lookback_optional(Zstd Zstd::zstd libzstd-dev
  "packed files, and debug sections that are compressed with zstd")
lookback_optional(Zydis Zydis::Zydis "libzydis-dev, version 4 or later" "stepping and --probe")

if(BUILD_TESTING)
  lookback_require(GTest "libgtest-dev;libgmock-dev")
  lookback_require(rapidcheck librapidcheck-dev)
  lookback_stop_if_missing("the tests" "To build without them, pass -DBUILD_TESTING=OFF.")
endif()
