lookback_add_part(state
  SOURCES children.cpp critical_path.cpp intervals.cpp kinship.cpp locks.cpp past.cpp senders.cpp tracker.cpp
  LINKS lookback_stream)
