# lookback_reader is the shared library that cmake/Reader.cmake makes of this and what it links.
lookback_add_part(reader_part
  SOURCES archive.cpp live_process.cpp live_stream.cpp open.cpp peers.cpp progress.cpp
    reader.cpp stored_stream.cpp trace.cpp unpacked_source.cpp
  LINKS lookback_buffer lookback_ctf lookback_foreign lookback_packed)
target_link_libraries(lookback_reader_part PRIVATE lookback_optional_LibArchive)
