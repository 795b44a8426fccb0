lookback_add_part(packed
  SOURCES archive_folder.cpp block_decoder.cpp block_encoder.cpp block_sieve.cpp choice.cpp
    columns.cpp compression.cpp directory.cpp outliner.cpp reader.cpp sections.cpp writer.cpp
  LINKS lookback_ctf)
target_link_libraries(lookback_packed PRIVATE fmt::fmt lookback_optional_Zstd xxHash::xxhash)
