include(GoogleTest)

set(is_sanitized 0)
if(LOOKBACK_SANITIZE)
  set(is_sanitized 1)
endif()

# A program or, if `is_plugin`, a library for the tests of `suite` to trace: from programs/SOURCE to
# programs/TARGET, with debug information and a build id.
function(lookback_add_subject suite target source is_plugin)
  if(is_plugin)
    add_library(${target} MODULE programs/${source})
  else()
    add_executable(${target} programs/${source})
  endif()
  lookback_configure(${target})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" UNITY_BUILD OFF
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
  target_compile_options(${target} PRIVATE -g)
  target_link_options(${target} PRIVATE LINKER:--build-id)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(${suite}_test ${target})
endfunction()

# Each sub-folder with a CMakeLists.txt is a suite.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
