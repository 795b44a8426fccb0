lookback_add_part(symbols
  SOURCES address_space.cpp call_frames.cpp debug_files.cpp debug_info.cpp elf_file.cpp
    frame_pointers.cpp jit_map.cpp late_names.cpp loaded_modules.cpp module.cpp names.cpp
    symbol_table.cpp
  LINKS lookback_model Elfutils::dw fmt::fmt)
target_link_libraries(lookback_symbols PRIVATE
  lookback_optional_Libiberty lookback_optional_Zstd ZLIB::ZLIB)
