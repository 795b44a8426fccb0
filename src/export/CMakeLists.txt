lookback_add_part(export
  SOURCES digits.cpp escape.cpp json.cpp json_value.cpp long_calls.cpp loops.cpp nesting.cpp
    output.cpp text.cpp text_value.cpp
  LINKS lookback_model fmt::fmt)

lookback_add_part(formats
  SOURCES chrome.cpp csv.cpp duckdb.cpp flat_values.cpp parquet.cpp parquet_rows.cpp perfetto.cpp
    perfetto_values.cpp pprof.cpp timeline.cpp
  LINKS lookback_export protozero::protozero ZLIB::ZLIB)
