add_executable(lookback_cli
  child.cpp clean.cpp clear.cpp console.cpp list.cpp main.cpp mark.cpp options.cpp print.cpp ps.cpp
  record.cpp record_output.cpp resize.cpp signals.cpp snapshot.cpp switch.cpp tail.cpp watch.cpp)
target_sources(lookback_cli PRIVATE
  explain.cpp explain_json.cpp explain_text.cpp explain_verdict.cpp
  input.cpp phrases.cpp stats.cpp stats_json.cpp stats_text.cpp)
target_link_libraries(lookback_cli PRIVATE lookback_answers)
lookback_configure(lookback_cli)
target_link_libraries(lookback_cli PRIVATE lookback_capture lookback_export CLI11::CLI11 fmt::fmt)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS LOOKBACK_VERSION="${PROJECT_VERSION}")
set_target_properties(lookback_cli PROPERTIES
  OUTPUT_NAME lookback RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

target_sources(lookback_cli PRIVATE export.cpp export_file.cpp)
target_link_libraries(lookback_cli PRIVATE lookback_formats)

# The profiler. Its add-ons are found relative to the command, so that the prefix can be moved.
target_sources(lookback_cli PRIVATE
  addons.cpp doctor.cpp profile.cpp profile_text.cpp record_tracers.cpp)
target_link_libraries(lookback_cli PRIVATE lookback_analysis lookback_profiler)
add_dependencies(lookback_cli lookback_alloc lookback_locks)
include(GNUInstallDirs)
file(RELATIVE_PATH addon_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/lookback)
set_source_files_properties(addons.cpp PROPERTIES
  COMPILE_DEFINITIONS LOOKBACK_ADDON_FOLDER="${addon_folder}")

target_sources(lookback_cli PRIVATE report.cpp report_highlights.cpp report_json.cpp)
target_link_libraries(lookback_cli PRIVATE lookback_report)

# Branches and calls.
target_sources(lookback_cli PRIVATE record_branches.cpp)
target_link_libraries(lookback_cli PRIVATE lookback_branches)
add_dependencies(lookback_cli lookback_functions)
