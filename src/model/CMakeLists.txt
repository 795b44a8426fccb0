lookback_add_part(model
  SOURCES braces.cpp builtin.cpp merge.cpp payload.cpp printf.cpp render.cpp schema.cpp spans.cpp
    branches.cpp event_pairs.cpp stack.cpp value.cpp whole_spans.cpp
    moment.cpp selection.cpp selection_filter.cpp selection_last.cpp selection_matcher.cpp
  LINKS lookback_filter fmt::fmt)
