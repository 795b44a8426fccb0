lookback_add_part(ctf
  SOURCES contents.cpp event_class.cpp files.cpp folder.cpp layout.cpp mixed_streams.cpp
    packet_scanner.cpp payload_codec.cpp piece_set.cpp reader.cpp rotation.cpp sidecar.cpp
    stack_table.cpp stream_reader.cpp stream_writer.cpp text_codec.cpp thread_streams.cpp
    trace_files.cpp tsdl.cpp writer.cpp
  LINKS lookback_stream)
target_link_libraries(lookback_ctf PRIVATE fmt::fmt nlohmann_json::nlohmann_json xxHash::xxhash)
