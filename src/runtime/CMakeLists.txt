set(sources
  buffer_file.cpp code_modules.cpp configuration.cpp contexts.cpp definitions.cpp exit.cpp
  folder.cpp identity.cpp modules.cpp panic.cpp panic_text.cpp printf.cpp process.cpp reaper.cpp
  scoped_contexts.cpp sites.cpp snapshot.cpp thread.cpp warning.cpp write.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

# The library as one object. A program then links all of it or none, so that it never runs half of
# its own copy and half of a plugin's, and the write path is inlined across files.
function(lookback_add_runtime_object target)
  add_library(${target} OBJECT ${lookback_runtime_sources})
  lookback_configure(${target})
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON INTERPROCEDURAL_OPTIMIZATION OFF)
  # Nothing here may need the C++ run-time library. -fno-plt, because binding a symbol lazily
  # inside a signal handler needs far more stack than the handler has.
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics
    -fasynchronous-unwind-tables -fno-plt -U_GLIBCXX_ASSERTIONS -U_GLIBCXX_DEBUG
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

set(lookback_runtime_sources ${sources} CACHE INTERNAL "")
lookback_add_runtime_object(lookback_runtime)

add_library(lookback_static STATIC $<TARGET_OBJECTS:lookback_runtime>)
add_library(lookback_shared SHARED $<TARGET_OBJECTS:lookback_runtime>)
set_target_properties(lookback_static lookback_shared PROPERTIES OUTPUT_NAME lookback)
set_target_properties(lookback_shared PROPERTIES VERSION 1.${PROJECT_VERSION_MINOR} SOVERSION 1)
# Other threads and exit handlers may be running its code, so it is never unloaded.
target_link_options(lookback_shared PRIVATE LINKER:-z,nodelete LINKER:-z,now)
if(NOT LOOKBACK_SANITIZE)
  set_target_properties(lookback_static lookback_shared PROPERTIES LINKER_LANGUAGE C)
  # The unwinder for the `stack` context is linked in and hidden.
  target_link_options(lookback_shared PRIVATE
    -static-libgcc LINKER:--as-needed LINKER:--exclude-libs,ALL LINKER:--no-undefined)
endif()
