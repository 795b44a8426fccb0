# Not every distribution ships zstd's CMake package.
include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(Zstd::zstd zstd.h zstd)
