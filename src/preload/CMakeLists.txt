# The add-ons that `record` preloads. The command finds them relative to its own place.
include(GNUInstallDirs)
set(addon_folder ${CMAKE_INSTALL_LIBDIR}/lookback)

foreach(name IN ITEMS locks alloc)
  set(target lookback_${name})
  add_library(${target} MODULE addon.cpp ${name}.cpp)
  lookback_configure(${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME lookback-${name} LIBRARY_OUTPUT_DIRECTORY ${lookback_BINARY_DIR}/lib/lookback
    INSTALL_RPATH "$ORIGIN/.." CXX_VISIBILITY_PRESET hidden)
  # A sanitizer interposes the same functions. Dynamic TLS and lazy binding would call them.
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti -fasynchronous-unwind-tables
    -ftls-model=initial-exec -fno-plt -fno-sanitize=all -U_GLIBCXX_ASSERTIONS -U_GLIBCXX_DEBUG)
  target_link_libraries(${target} PRIVATE lookback_shared m ${CMAKE_DL_LIBS} Threads::Threads)
  if(NOT LOOKBACK_SANITIZE)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
    # An unwinder of its own shares no lock with the program's exceptions.
    target_link_options(${target} PRIVATE -static-libgcc LINKER:--as-needed
      LINKER:--exclude-libs,ALL LINKER:--no-undefined LINKER:-z,now)
  endif()
  if(LOOKBACK_INSTALL)
    install(TARGETS ${target} LIBRARY DESTINATION ${addon_folder})
  endif()
endforeach()
target_sources(lookback_alloc PRIVATE alloc_bypasses.cpp alloc_operators.cpp)
# Clang declares the sized forms of `delete` only when asked.
target_compile_options(lookback_alloc PRIVATE -fsized-deallocation)

# For --functions the recording library itself is preloaded: as a mere dependency, its hooks would
# come after the C library's empty ones.
set(link liblookback-functions.so)
add_custom_target(lookback_functions ALL
  COMMAND ${CMAKE_COMMAND} -E make_directory ${lookback_BINARY_DIR}/lib/lookback
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:lookback_shared>
    ${lookback_BINARY_DIR}/lib/lookback/${link}
  COMMAND ${CMAKE_COMMAND} -E create_symlink ../$<TARGET_SONAME_FILE_NAME:lookback_shared> ${link}
  DEPENDS lookback_shared VERBATIM)
if(LOOKBACK_INSTALL)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${link} DESTINATION ${addon_folder})
endif()
