lookback_add_part(buffer
  SOURCES attachment.cpp blocks.cpp buffer.cpp buffer_feed.cpp code_names.cpp consumer.cpp
    control.cpp control_file.cpp core_file.cpp descriptors.cpp evidence.cpp fault_guard.cpp
    finder.cpp followed_process.cpp follower.cpp history.cpp inventory.cpp kept_outliers.cpp
    lane_decoder.cpp lane_feed.cpp lane_merge.cpp link_hold.cpp memory.cpp present.cpp readiness.cpp
    resize.cpp site_filter.cpp types.cpp wall_clock.cpp
  LINKS lookback_stream lookback_symbols)
