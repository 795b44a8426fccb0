find_package(GTest REQUIRED)
include(GoogleTest)

set(is_sanitized 0)
if(LOOKBACK_SANITIZE)
  set(is_sanitized 1)
endif()

# Each sub-folder with a CMakeLists.txt is a suite.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
