lookback_add_part(base
  SOURCES console.cpp digits.cpp escape.cpp options.cpp
    socket_address.cpp units.cpp worker.cpp
  LINKS lookback_filter fmt::fmt Threads::Threads)
