# libiberty has no CMake package. It is a static library, of which only Rust's demangler is used.
include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(Libiberty::iberty libiberty/demangle.h iberty)
