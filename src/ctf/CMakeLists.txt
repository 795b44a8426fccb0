find_package(nlohmann_json 3 REQUIRED)
find_path(LOOKBACK_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(LOOKBACK_XXHASH_LIBRARY xxhash REQUIRED)

lookback_add_part(ctf
  SOURCES catalogue.cpp contents.cpp event_class.cpp files.cpp folder.cpp layout.cpp
    mixed_streams.cpp packet_scanner.cpp payload_codec.cpp piece_set.cpp reader.cpp rotation.cpp
    sidecar.cpp stack_table.cpp stream_reader.cpp stream_writer.cpp text_codec.cpp
    thread_streams.cpp tsdl.cpp writer.cpp
  LINKS lookback_model)
target_include_directories(lookback_ctf SYSTEM PRIVATE ${LOOKBACK_XXHASH_INCLUDE_DIR})
target_link_libraries(lookback_ctf PRIVATE
  fmt::fmt nlohmann_json::nlohmann_json ${LOOKBACK_XXHASH_LIBRARY})
