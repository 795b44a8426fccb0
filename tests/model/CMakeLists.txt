lookback_add_test(model SOURCES model_test.cpp LINKS lookback_model)
