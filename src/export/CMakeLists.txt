lookback_add_part(export
  SOURCES escape.cpp json.cpp json_value.cpp nesting.cpp output.cpp text.cpp text_value.cpp
  LINKS lookback_model fmt::fmt)
