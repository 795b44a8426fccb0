# Installs a folder that looks like a prefix with LTTng-UST in it, for builds that ask for LTTng by
# name. No tool searches it unless the user names it. It holds only lttng-ust.pc and relative links,
# and a program that is linked through them needs liblookback, since that is the library's soname.
set(drop_in ${CMAKE_INSTALL_LIBDIR}/lookback/lttng-ust)
set(staged ${PROJECT_BINARY_DIR}/drop-in)
file(REMOVE_RECURSE ${staged})
file(MAKE_DIRECTORY ${staged}/prefix/lib)

file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/lookback/lttng-ust
  ${CMAKE_INSTALL_FULL_INCLUDEDIR}/lookback-lttng)
file(CREATE_LINK ${headers} ${staged}/prefix/include SYMBOLIC)
# A build for LTTng names one include folder, so Lookback's own headers must be found there too.
file(CREATE_LINK ../lookback ${staged}/lookback SYMBOLIC)
install(FILES ${staged}/lookback DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lookback-lttng)

# Builds name these beside lttng-ust. The real ones would bring the real tracer in.
foreach(name IN ITEMS lttng-ust lttng-ust-common lttng-ust-tracepoint lttng-ust-fork lttng-ust-fd)
  foreach(suffix IN ITEMS so a)
    file(CREATE_LINK ../../../liblookback.${suffix} ${staged}/prefix/lib/lib${name}.${suffix}
      SYMBOLIC)
  endforeach()
endforeach()
# CMake has a program look for the library in the folder where it was found.
get_target_property(soversion lookback_shared SOVERSION)
set(soname liblookback.so.${soversion})
file(CREATE_LINK ../../../${soname} ${staged}/prefix/lib/${soname} SYMBOLIC)

file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/include/lttng/ust-version.h version_line
  REGEX "LTTNG_UST_VERSION \"")
string(REGEX MATCH "[0-9.]+" lttng_version "${version_line}")
configure_file(${CMAKE_CURRENT_LIST_DIR}/lttng-ust.pc.in
  ${staged}/prefix/lib/pkgconfig/lttng-ust.pc @ONLY)

install(DIRECTORY ${staged}/prefix/ DESTINATION ${drop_in})
