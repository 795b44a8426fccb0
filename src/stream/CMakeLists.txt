lookback_add_part(stream
  SOURCES batch.cpp event_pairs.cpp excerpts.cpp fate.cpp losses.cpp merge.cpp moment.cpp
    open_spans.cpp selection.cpp selection_filter.cpp selection_matcher.cpp shifted_trace.cpp
    spans.cpp trace.cpp
  LINKS lookback_model)
