lookback_add_part(base
  SOURCES console.cpp digits.cpp escape.cpp options.cpp units.cpp worker.cpp
  LINKS lookback_filter fmt::fmt Threads::Threads)
