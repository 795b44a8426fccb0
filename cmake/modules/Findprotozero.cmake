# Distributions ship protozero without a CMake package.
include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(protozero::protozero protozero/pbf_writer.hpp)
