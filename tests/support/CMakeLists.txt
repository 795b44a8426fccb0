# For tests that run programs and the command. See end_to_end.hpp.
add_library(lookback_test_support STATIC child.cpp end_to_end.cpp records.cpp)
lookback_configure(lookback_test_support)
set_target_properties(lookback_test_support PROPERTIES UNITY_BUILD ON)
target_include_directories(lookback_test_support PUBLIC ${lookback_SOURCE_DIR}/tests)
target_link_libraries(lookback_test_support PUBLIC GTest::gmock nlohmann_json::nlohmann_json)
# Parsing records is most of what these tests spend, so it is optimised in every build.
target_compile_options(lookback_test_support PRIVATE -O1)
target_compile_definitions(lookback_test_support PRIVATE
  LOOKBACK_COMMAND_PATH="${lookback_BINARY_DIR}/bin/lookback")
if(TARGET lookback_cli)
  add_dependencies(lookback_test_support lookback_cli)
endif()
