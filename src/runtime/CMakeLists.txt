set(sources
  buffer_file.cpp cell_writer.cpp code_modules.cpp configuration.cpp contexts.cpp definitions.cpp
  evidence.cpp exit.cpp folder.cpp gathered.cpp identity.cpp modules.cpp outliers.cpp panic.cpp
  panic_text.cpp printf.cpp process.cpp reaper.cpp scoped_contexts.cpp sites.cpp snapshot.cpp
  stacks.cpp tasks.cpp thread.cpp thread_storage.cpp trace_context.cpp trail.cpp usage.cpp
  warning.cpp write.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

# In a project that instruments all its code, the hooks would call themselves.
string(REGEX REPLACE "-finstrument-functions[^ ]*|-fsanitize-coverage=trace-pc( |$)" ""
  CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")
get_directory_property(inherited_options COMPILE_OPTIONS)
list(FILTER inherited_options EXCLUDE REGEX "^-finstrument-functions|^-fsanitize-coverage=trace-pc$")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${inherited_options}")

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
    $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>
    # Joining a record's stores in vector registers makes them slower.
    -fno-tree-slp-vectorize)
endfunction()

set(lookback_runtime_sources ${sources} CACHE INTERNAL "")
# Twice, because the static library may become part of a plugin: see thread_storage.hpp.
foreach(target IN ITEMS lookback_runtime lookback_runtime_static)
  lookback_add_runtime_object(${target})
  if(NOT PROJECT_IS_TOP_LEVEL)
    # Unoptimised, it would call the program's copies of inline functions, which may be instrumented.
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Release,MinSizeRel>>:-O2>)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
target_compile_definitions(lookback_runtime PRIVATE LOOKBACK_SHARED)

# The hooks of instrumented code are objects apart, so that a program gets them only if it calls
# them and has none of its own. They read the caller's stack, which a sanitizer would forbid.
set(lookback_runtime_sources
  block_hook.cpp call_hooks.cpp function_symbols.cpp immediate_exit.cpp short_name.cpp
  traced_code.cpp)
lookback_add_runtime_object(lookback_hooks)
unset(lookback_runtime_sources)
set_target_properties(lookback_hooks PROPERTIES UNITY_BUILD OFF)
target_compile_options(lookback_hooks PRIVATE -O2 -fno-sanitize=all)
# They run for every call or block, and so insist on a fixed offset in either library.
target_compile_definitions(lookback_hooks PRIVATE LOOKBACK_SHARED)

add_library(lookback_static STATIC
  $<TARGET_OBJECTS:lookback_runtime_static> $<TARGET_OBJECTS:lookback_hooks>)
add_library(lookback_shared SHARED
  $<TARGET_OBJECTS:lookback_runtime> $<TARGET_OBJECTS:lookback_hooks>)
target_compile_definitions(lookback_shared INTERFACE LOOKBACK_SHARED)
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
