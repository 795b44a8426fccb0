# Babeltrace has no CMake package.
include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(Babeltrace2::babeltrace2 babeltrace2/babeltrace.h babeltrace2)
