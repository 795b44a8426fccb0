lookback_add_test(model SOURCES digits_test.cpp model_test.cpp LINKS lookback_stream)
