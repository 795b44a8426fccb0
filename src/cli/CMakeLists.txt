# Apart from main(), so that a fuzzer can run them.
lookback_add_part(verbs
  SOURCES archive.cpp clean.cpp clear.cpp console.cpp doctor.cpp explain.cpp export.cpp input.cpp
    list.cpp mark.cpp options.cpp print.cpp profile.cpp ps.cpp record.cpp report.cpp resize.cpp
    run.cpp snapshot.cpp sql.cpp stats.cpp summary.cpp switch.cpp tail.cpp top.cpp verbs.cpp
    watch.cpp
  LINKS lookback_archive lookback_otlp lookback_recorder lookback_sql lookback_top)
target_link_libraries(lookback_verbs PRIVATE CLI11::CLI11)
# The work is done in the libraries, and optimising this further takes long.
target_compile_options(lookback_verbs PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(lookback_cli main.cpp)
lookback_configure(lookback_cli)
target_link_libraries(lookback_cli PRIVATE lookback_verbs)
set_target_properties(lookback_cli PROPERTIES
  OUTPUT_NAME lookback RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_dependencies(lookback_cli lookback_alloc lookback_functions lookback_locks)
if(TARGET lookback_profile_library)
  add_dependencies(lookback_cli lookback_profile_library)
endif()
target_compile_definitions(lookback_verbs PRIVATE LOOKBACK_VERSION="${PROJECT_VERSION}")
