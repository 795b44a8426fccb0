if(NOT Zstd_FOUND)
  return()
endif()
lookback_add_test(packed SOURCES outline_test.cpp packed_test.cpp
  LINKS lookback_analysis lookback_reader_part)
