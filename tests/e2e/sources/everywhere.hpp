// Sites in code that two files both compile.
#pragma once

#include <lookback/lookback.hpp>

inline void in_inline_function(int from) {
  LOOKBACK_SPAN("span");
  LOOKBACK_EVENT("same", "inline", from);
}

template <class T>
void in_template(T value) {
  LOOKBACK_EVENT("same", "template", value);
}

struct Widget {
  explicit Widget(int from) { LOOKBACK_EVENT("same", "member", from); }
};

void in_second_file();
