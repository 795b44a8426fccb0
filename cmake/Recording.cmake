# The names under which a build that includes this project sees the recording library.
if(PROJECT_IS_TOP_LEVEL OR BUILD_SHARED_LIBS)
  add_library(lookback::lookback ALIAS lookback_shared)
else()
  add_library(lookback::lookback ALIAS lookback_static)
endif()
add_library(lookback::static ALIAS lookback_static)

set_target_properties(lookback_shared PROPERTIES EXPORT_NAME lookback)
set_target_properties(lookback_static PROPERTIES EXPORT_NAME static)

foreach(library IN ITEMS lookback_shared lookback_static)
  lookback_publish(${library})
  # A project that enables only C has no C++ features, and CMake refuses a request for one.
  target_compile_features(${library} INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT LOOKBACK_INSTALL)
    # Only the one that the including project links is built.
    set_target_properties(${library} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
