lookback_add_part(analysis
  SOURCES activity.cpp activity_account.cpp clocks.cpp comparison.cpp explanation.cpp finding.cpp
    flow.cpp group_key.cpp highlights.cpp histogram.cpp inquiry.cpp last_state.cpp path_account.cpp
    profile.cpp span_scope.cpp span_survey.cpp stats.cpp summary.cpp tables.cpp usage_split.cpp
    verdict.cpp
  LINKS lookback_state)
