# Defines Babeltrace2::babeltrace2. Babeltrace has no CMake package.
find_path(Babeltrace2_INCLUDE_DIR babeltrace2/babeltrace.h)
find_library(Babeltrace2_LIBRARY babeltrace2)
mark_as_advanced(Babeltrace2_INCLUDE_DIR Babeltrace2_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Babeltrace2
  REQUIRED_VARS Babeltrace2_LIBRARY Babeltrace2_INCLUDE_DIR)

if(Babeltrace2_FOUND AND NOT TARGET Babeltrace2::babeltrace2)
  add_library(Babeltrace2::babeltrace2 UNKNOWN IMPORTED)
  set_target_properties(Babeltrace2::babeltrace2 PROPERTIES
    IMPORTED_LOCATION ${Babeltrace2_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${Babeltrace2_INCLUDE_DIR})
endif()
