#define TRACEPOINT_CREATE_PROBES
#include "classic.h"
