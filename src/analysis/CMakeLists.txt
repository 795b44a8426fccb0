lookback_add_part(analysis
  SOURCES profile.cpp span_scope.cpp tables.cpp
  LINKS lookback_model fmt::fmt)
