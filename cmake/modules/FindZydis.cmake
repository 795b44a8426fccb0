# Defines Zydis::Zydis, version 4 or later. Its own package has changed its name between versions.
find_path(Zydis_INCLUDE_DIR Zydis/Disassembler.h)
find_library(Zydis_LIBRARY Zydis)
mark_as_advanced(Zydis_INCLUDE_DIR Zydis_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Zydis REQUIRED_VARS Zydis_LIBRARY Zydis_INCLUDE_DIR)

if(Zydis_FOUND AND NOT TARGET Zydis::Zydis)
  add_library(Zydis::Zydis UNKNOWN IMPORTED)
  set_target_properties(Zydis::Zydis PROPERTIES
    IMPORTED_LOCATION ${Zydis_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${Zydis_INCLUDE_DIR})
endif()
