# elfutils has no CMake package.
include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(Elfutils::dw elfutils/libdw.h dw elf)
