lookback_add_part(output
  SOURCES chrome.cpp csv.cpp difference_output.cpp duckdb.cpp explain_json.cpp explain_text.cpp
    export_file.cpp exports.cpp flat_values.cpp gzip.cpp json.cpp json_value.cpp long_calls.cpp
    loops.cpp output.cpp parquet.cpp perfetto.cpp perfetto_values.cpp pprof.cpp profile_text.cpp
    rows.cpp series_text.cpp stats_json.cpp stats_text.cpp summary_json.cpp summary_text.cpp
    table.cpp text.cpp text_value.cpp top_output.cpp track_writer.cpp
    report/cpu_use.cpp report/detail.cpp report/findings.cpp report/items.cpp report/page.cpp
    report/report.cpp report/tables.cpp
  LINKS lookback_analysis protozero::protozero ZLIB::ZLIB)

# The viewer is committed as built, so that the command needs no Node.js to build or to run.
set(viewer ${lookback_SOURCE_DIR}/viewer/dist/page.html)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${viewer})
file(READ ${viewer} viewer_text)
file(CONFIGURE OUTPUT viewer.inc CONTENT "R\"lookback_viewer(@viewer_text@)lookback_viewer\"\n" @ONLY)
target_include_directories(lookback_output SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(lookback_output PRIVATE -Wno-overlength-strings)
