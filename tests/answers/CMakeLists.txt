lookback_add_test(answers SOURCES
  explain_test.cpp export_test.cpp histories_test.cpp parquet_test.cpp sources_test.cpp
  state_test.cpp stats_test.cpp traces_test.cpp
  LINKS lookback_test_support lookback_output lookback_reader_part)
target_compile_definitions(answers_test PRIVATE ANSWERS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

target_sources(answers_test PRIVATE chrome_test.cpp files_test.cpp gate_test.cpp otlp_test.cpp
  paths_test.cpp perfetto_test.cpp sql_test.cpp)
target_link_libraries(answers_test PRIVATE lookback_optional_LibArchive)
add_executable(answers_one_event one_event.cpp)
lookback_configure(answers_one_event)
target_link_libraries(answers_one_event PRIVATE lookback::lookback)
target_compile_definitions(answers_test PRIVATE ANSWERS_ONE_EVENT="$<TARGET_FILE:answers_one_event>")
add_dependencies(answers_test answers_one_event)

# The add-on for locks can't be preloaded in front of a sanitizer's run-time.
if(NOT LOOKBACK_SANITIZE)
  add_executable(answers_planted planted.cpp)
  lookback_configure(answers_planted)
  target_link_libraries(answers_planted PRIVATE lookback::lookback Threads::Threads)
  target_compile_options(answers_planted PRIVATE -g -O2)
  target_compile_definitions(answers_test PRIVATE ANSWERS_PLANTED="$<TARGET_FILE:answers_planted>")
  add_dependencies(answers_test answers_planted)
endif()
