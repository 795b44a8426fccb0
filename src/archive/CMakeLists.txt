lookback_add_part(archive
  SOURCES archive.cpp rewriting.cpp saver.cpp store.cpp thinning.cpp
  LINKS lookback_analysis lookback_buffer lookback_packed)
