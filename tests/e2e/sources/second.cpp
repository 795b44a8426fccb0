#include "everywhere.hpp"

void never_called();
void never_called() { LOOKBACK_EVENT("unreached"); }

void in_second_file() {
  in_inline_function(2);
  in_template(2);
  const Widget widget(2);
}
