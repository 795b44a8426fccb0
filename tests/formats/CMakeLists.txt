# What releases have stored, and the fuzz targets that start from it.
set(stored ${CMAKE_CURRENT_BINARY_DIR}/stored)
file(GLOB archives CONFIGURE_DEPENDS stored/*.tar.gz)
foreach(archive IN LISTS archives)
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${stored})
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archives})

set(parsers lookback_verbs)
set(fuzz_sources fuzz_answers.cpp fuzz_files.cpp fuzz_runs.cpp fuzz_targets.cpp)
lookback_add_test(formats
  SOURCES corpus_test.cpp ${fuzz_sources} stored_test.cpp
  LINKS lookback_test_support ${parsers})
target_compile_definitions(formats_test PRIVATE
  FORMATS_STORED="${stored}" FORMATS_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")

if(LOOKBACK_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer ${fuzz_sources})
  lookback_configure(fuzzer)
  target_compile_definitions(fuzzer PRIVATE FORMATS_STORED="${stored}")
  target_include_directories(fuzzer PRIVATE ${lookback_SOURCE_DIR}/tests)
  target_link_libraries(fuzzer PRIVATE ${parsers} GTest::gtest)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

add_executable(formats_showcase EXCLUDE_FROM_ALL showcase.cpp showcase_code.c)
set_source_files_properties(showcase_code.c PROPERTIES
  COMPILE_OPTIONS "-O0;-finstrument-functions;-fsanitize-coverage=trace-pc")
lookback_configure(formats_showcase)
target_compile_options(formats_showcase PRIVATE -g -ffile-prefix-map=${lookback_SOURCE_DIR}/=)
target_link_libraries(formats_showcase PRIVATE lookback::static Threads::Threads)
