// The text of the `metadata` file. It is for other readers: Lookback's own reads the sidecar.
#pragma once

#include <string>

#include "ctf/event_class.hpp"

namespace lookback::ctf {

// The trace, its clock and its two stream classes.
std::string tsdl_preamble();

std::string tsdl_for(const EventClass& event_class);

}  // namespace lookback::ctf
