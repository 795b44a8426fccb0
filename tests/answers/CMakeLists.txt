lookback_add_test(answers SOURCES stats_test.cpp sources_test.cpp
  LINKS lookback_test_support lookback_answers lookback_ctf)
# One unit, unoptimised: the time goes into the headers of GoogleTest and JSON, not into the tests.
set_target_properties(answers_test PROPERTIES UNITY_BUILD ON)
target_compile_options(answers_test PRIVATE -O0)
