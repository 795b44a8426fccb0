# Zydis's own package has changed its name between versions. This header came with version 4.
include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(Zydis::Zydis Zydis/Disassembler.h Zydis)
