# The profile library contains the recording library, so that it is one file to link or preload.
add_library(lookback_profile_objects OBJECT
  call_frames.cpp death.cpp file_calls.cpp interruptions.cpp jumps.cpp library.cpp objects.cpp
  process_calls.cpp raw_calls.cpp sampler.cpp seccomp.cpp sends.cpp socket_calls.cpp
  thread_calls.cpp threads.cpp unwind_rules.cpp unwinder.cpp waits.cpp)
lookback_configure(lookback_profile_objects)
set_target_properties(lookback_profile_objects PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_definitions(lookback_profile_objects PRIVATE LOOKBACK_SHARED)
# It reads other frames' stack memory, which a sanitizer would forbid. The headers must declare the
# plain functions, and not fortified or renamed ones.
target_compile_options(lookback_profile_objects PRIVATE
  -O2 -fno-sanitize=all -fno-exceptions -fno-rtti -fno-threadsafe-statics
  -fasynchronous-unwind-tables -ftls-model=initial-exec -fno-plt
  -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS -U_GLIBCXX_ASSERTIONS -U_GLIBCXX_DEBUG)

# A sanitizer's build of the recording library could not be preloaded into other programs.
set(recording_objects lookback_runtime)
if(LOOKBACK_SANITIZE)
  set(recording_objects lookback_runtime_unsanitized)
  lookback_add_runtime_object(${recording_objects})
  target_compile_definitions(${recording_objects} PRIVATE LOOKBACK_SHARED)
  target_compile_options(${recording_objects} PRIVATE -O2 -fno-sanitize=all)
endif()

add_library(lookback_profile_library SHARED $<TARGET_OBJECTS:lookback_profile_objects>
  $<TARGET_OBJECTS:${recording_objects}> $<TARGET_OBJECTS:lookback_hooks>)
set_target_properties(lookback_profile_library PROPERTIES
  OUTPUT_NAME lookback-profile EXPORT_NAME profile_library LINKER_LANGUAGE C
  VERSION 1.${PROJECT_VERSION_MINOR} SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${lookback_BINARY_DIR}/lib)
target_link_options(lookback_profile_library PRIVATE -fno-sanitize=all -static-libgcc
  LINKER:-z,nodelete LINKER:-z,now LINKER:--as-needed LINKER:--exclude-libs,ALL LINKER:--no-undefined)
target_link_libraries(lookback_profile_library PRIVATE ${CMAKE_DL_LIBS})

# Linking it is the whole request, even in a program that calls nothing of it.
add_library(lookback_profile INTERFACE)
add_library(lookback::profile ALIAS lookback_profile)
set_target_properties(lookback_profile PROPERTIES EXPORT_NAME profile)
target_link_libraries(lookback_profile INTERFACE lookback_profile_library)
target_link_options(lookback_profile INTERFACE
  "LINKER:--push-state,--no-as-needed,$<TARGET_LINKER_FILE:$<TARGET_NAME:lookback_profile_library>>,--pop-state")
target_compile_definitions(lookback_profile INTERFACE LOOKBACK_SHARED)
target_compile_features(lookback_profile INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
lookback_publish(lookback_profile)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT LOOKBACK_INSTALL)
  set_target_properties(lookback_profile_objects lookback_profile_library PROPERTIES
    EXCLUDE_FROM_ALL ON)
endif()
