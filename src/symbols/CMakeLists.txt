lookback_add_part(symbols
  SOURCES address_space.cpp call_frames.cpp debug_info.cpp elf_file.cpp jit_map.cpp
    loaded_modules.cpp module.cpp names.cpp symbol_table.cpp
  LINKS lookback_model Elfutils::dw fmt::fmt)
