# The viewer is committed as built, so that the command needs no Node.js to build or to run.
set(viewer ${lookback_SOURCE_DIR}/viewer/dist/page.html)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${viewer})
file(READ ${viewer} viewer_text)
file(CONFIGURE OUTPUT viewer.inc CONTENT "R\"lookback_viewer(@viewer_text@)lookback_viewer\"\n" @ONLY)

lookback_add_part(report
  SOURCES detail.cpp page.cpp tables.cpp timeline.cpp
  LINKS lookback_export lookback_model ZLIB::ZLIB fmt::fmt)
target_include_directories(lookback_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(lookback_report PRIVATE -Wno-overlength-strings)
