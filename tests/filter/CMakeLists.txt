lookback_add_test(filter
  SOURCES language_test.cpp patterns_test.cpp selection_test.cpp
  LINKS lookback_stream)
