find_package(nlohmann_json 3 REQUIRED)
lookback_add_test(export SOURCES printers_test.cpp
  LINKS lookback_export nlohmann_json::nlohmann_json)
