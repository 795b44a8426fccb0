# The handles of <lookback/tracer.hpp>, which are part of the reader library.
lookback_add_part(tracers
  SOURCES claims.cpp perf_attributes.cpp perf_events.cpp perf_messages.cpp pump.cpp
    sampling_source.cpp slots.cpp system.cpp tracer.cpp
  LINKS fmt::fmt Threads::Threads)

# What `record` builds on the same events: records with stacks and symbols.
lookback_add_part(profiler
  SOURCES addon_records.cpp exec_stop.cpp kernel_records.cpp kernel_tracer.cpp
  LINKS lookback_tracers lookback_symbols)

# Branches: stepping, the CPU's own records, and the handles to those and to compiled-in blocks.
lookback_add_part(branches
  SOURCES branch_records.cpp branch_source.cpp function_finder.cpp hardware_branches.cpp
    instructions.cpp mapped_code.cpp step_log.cpp stepper.cpp stepping.cpp tracee.cpp
  LINKS lookback_tracers lookback_symbols lookback_capture)
target_link_libraries(lookback_branches PRIVATE Zydis::Zydis)
