# Apart from main(), so that a fuzzer can run them.
add_library(lookback_verbs STATIC
  addons.cpp child.cpp clean.cpp clear.cpp console.cpp doctor.cpp explain.cpp explain_json.cpp
  explain_text.cpp explain_verdict.cpp export.cpp export_file.cpp input.cpp list.cpp mark.cpp
  options.cpp phrases.cpp print.cpp profile.cpp profile_text.cpp ps.cpp record.cpp
  record_branches.cpp record_output.cpp record_tracers.cpp report.cpp report_highlights.cpp
  report_json.cpp resize.cpp signals.cpp snapshot.cpp stats.cpp stats_json.cpp stats_text.cpp
  switch.cpp tail.cpp verbs.cpp watch.cpp)
lookback_configure(lookback_verbs)
target_link_libraries(lookback_verbs PRIVATE lookback_analysis lookback_answers lookback_branches
  lookback_capture lookback_export lookback_formats lookback_profiler lookback_report
  CLI11::CLI11 fmt::fmt)
# The work is done in the libraries, and optimising this further takes long.
target_compile_options(lookback_verbs PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(lookback_cli main.cpp)
lookback_configure(lookback_cli)
target_link_libraries(lookback_cli PRIVATE lookback_verbs)
set_target_properties(lookback_cli PROPERTIES
  OUTPUT_NAME lookback RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The add-ons are found relative to the command, so that the prefix can be moved.
add_dependencies(lookback_cli lookback_alloc lookback_functions lookback_locks)
include(GNUInstallDirs)
file(RELATIVE_PATH addon_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/lookback)
target_compile_definitions(lookback_verbs PRIVATE
  LOOKBACK_VERSION="${PROJECT_VERSION}" LOOKBACK_ADDON_FOLDER="${addon_folder}")
