lookback_add_part(top SOURCES screen.cpp terminal.cpp watched.cpp
  LINKS lookback_output lookback_reader_part)
target_link_libraries(lookback_top PRIVATE lookback_optional_Ncurses)
