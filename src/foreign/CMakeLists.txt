lookback_add_part(foreign
  SOURCES decoder.cpp decoder_process.cpp events.cpp fields.cpp threads.cpp traces.cpp wire.cpp
  LINKS lookback_ctf lookback_model)
target_link_libraries(lookback_foreign PRIVATE Babeltrace2::babeltrace2 fmt::fmt)
