# Installed files refer to each other by relative paths, so the prefix can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lookback)
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_include ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# Installs NAME.pc for the library libNAME. A third argument takes the place of -lNAME.
function(lookback_install_pkgconfig name description)
  set(links -l${name})
  if(ARGC GREATER 2)
    set(links ${ARGV2})
  endif()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install(DIRECTORY include/lookback TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(libraries lookback_shared lookback_static)
lookback_install_pkgconfig(lookback "Records events into a flight recorder (C11, C++17)")

if(TARGET lookback_profile)
  list(APPEND libraries lookback_profile lookback_profile_library)
  lookback_install_pkgconfig(lookback-profile "Records events, and why the program was slow"
    "-Wl,--push-state,--no-as-needed -llookback-profile -Wl,--pop-state")
endif()

install(DIRECTORY compat/lttng/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lookback-lttng)
list(APPEND libraries lookback_lttng)
configure_file(compat/lttng/lookback-lttng.pc.in lookback-lttng.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lookback-lttng.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
include(compat/lttng/DropIn.cmake)

if(LOOKBACK_BUILD_TOOLS)
  install(TARGETS lookback_cli)
  add_subdirectory(packaging)
  list(APPEND libraries lookback_reader)
  lookback_install_pkgconfig(lookback-reader "Reads Lookback's buffers and traces (C++20)")
endif()

install(TARGETS ${libraries} EXPORT lookback INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT lookback NAMESPACE lookback:: FILE lookback-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(lookback-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/lookback-config.cmake ${PROJECT_BINARY_DIR}/lookback-config-version.cmake
  DESTINATION ${package_dir})
