# Distributions ship xxHash without its CMake package.
include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(xxHash::xxhash xxhash.h xxhash)
