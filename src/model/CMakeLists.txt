lookback_add_part(model
  SOURCES braces.cpp branches.cpp builtin.cpp draft.cpp payload.cpp printf.cpp render.cpp
    schema.cpp stacks.cpp system_calls.cpp value.cpp views.cpp
  LINKS lookback_base)
