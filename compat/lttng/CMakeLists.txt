# Headers alone, in a folder of their own so that they shadow LTTng's only for those who ask.
include(GNUInstallDirs)

add_library(lookback_lttng INTERFACE)
add_library(lookback::lttng ALIAS lookback_lttng)
set_target_properties(lookback_lttng PROPERTIES EXPORT_NAME lttng)
target_include_directories(lookback_lttng INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/lookback-lttng>)
# Like LTTng's, it brings libdl, which programs that load their providers count on.
target_link_libraries(lookback_lttng INTERFACE lookback::lookback ${CMAKE_DL_LIBS})
