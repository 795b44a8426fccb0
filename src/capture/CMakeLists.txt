lookback_add_part(capture
  SOURCES attachment.cpp buffer.cpp buffer_feed.cpp consumer.cpp control.cpp control_file.cpp
    core_file.cpp fault_guard.cpp finder.cpp followed_process.cpp follower.cpp history.cpp
    inventory.cpp lane_decoder.cpp
    lane_feed.cpp lane_merge.cpp link_hold.cpp memory.cpp reader.cpp recorder.cpp resize.cpp
    sources.cpp live_stream.cpp readiness.cpp stored_stream.cpp types.cpp watcher.cpp wording.cpp
    source_set.cpp
  LINKS lookback_ctf lookback_foreign lookback_model lookback_filter Threads::Threads)
target_sources(lookback_capture PRIVATE blocks.cpp code_names.cpp)
target_link_libraries(lookback_capture PRIVATE fmt::fmt lookback_symbols)
