lookback_add_part(analysis
  SOURCES flow.cpp profile.cpp span_scope.cpp tables.cpp
  LINKS lookback_model fmt::fmt)

lookback_add_part(answers
  SOURCES group_key.cpp histogram.cpp stats.cpp
    activity.cpp explanation.cpp lock_tracker.cpp span_path.cpp span_survey.cpp
  LINKS lookback_model fmt::fmt)
