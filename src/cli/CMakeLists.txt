add_executable(lookback_cli
  child.cpp clean.cpp clear.cpp console.cpp list.cpp main.cpp mark.cpp options.cpp print.cpp ps.cpp
  record.cpp record_output.cpp resize.cpp signals.cpp snapshot.cpp switch.cpp tail.cpp watch.cpp)
lookback_configure(lookback_cli)
target_link_libraries(lookback_cli PRIVATE lookback_capture lookback_export CLI11::CLI11 fmt::fmt)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS LOOKBACK_VERSION="${PROJECT_VERSION}")
set_target_properties(lookback_cli PROPERTIES
  OUTPUT_NAME lookback RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
