lookback_add_part(analysis
  SOURCES activity.cpp activity_account.cpp breakdown.cpp clocks.cpp comparison.cpp condition.cpp
    difference.cpp explanation.cpp figure.cpp finding.cpp flow.cpp gate.cpp group_key.cpp
    highlights.cpp histogram.cpp inquiry.cpp last_state.cpp live_view.cpp path_account.cpp
    profile.cpp series.cpp span_scope.cpp span_survey.cpp stats.cpp summary.cpp tables.cpp
    unusual_spans.cpp usage_split.cpp verdict.cpp
  LINKS lookback_state)
