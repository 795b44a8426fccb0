lookback_add_test(export SOURCES printers_test.cpp
  LINKS lookback_output nlohmann_json::nlohmann_json)
