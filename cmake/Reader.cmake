# The reader's parts as one shared library. Their dependencies stay private, so that
# find_package(lookback) asks for no other package.
set(parts lookback_base lookback_buffer lookback_ctf lookback_filter lookback_foreign
  lookback_model lookback_packed lookback_reader_part lookback_sources lookback_stream
  lookback_symbols)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
set(exports ${CMAKE_CURRENT_LIST_DIR}/reader.map)

add_library(lookback_reader SHARED ${objects})
add_library(lookback::reader ALIAS lookback_reader)
lookback_publish(lookback_reader)
target_link_libraries(lookback_reader PRIVATE ${parts})
target_link_options(lookback_reader PRIVATE LINKER:--version-script=${exports})
target_compile_features(lookback_reader INTERFACE cxx_std_20)
set_target_properties(lookback_reader PROPERTIES
  OUTPUT_NAME lookback-reader EXPORT_NAME reader LINK_DEPENDS ${exports}
  # Programs keep compiling, but the layout of its C++ types may change with each minor version.
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
