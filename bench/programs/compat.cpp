// LTTng-UST's program, unchanged, built against Lookback's headers.
#include "lttng.cpp"
