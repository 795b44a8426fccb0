lookback_add_part(sources
  SOURCES addons/addon_source.cpp addons/preload.cpp branches/branch_handle.cpp
    branches/branch_records.cpp branches/branches_source.cpp branches/function_finder.cpp
    branches/hardware_branches.cpp branches/instructions.cpp branches/mapped_code.cpp
    branches/restartable.cpp branches/step_log.cpp branches/stepper.cpp branches/stepping.cpp
    branches/tracee.cpp functions/functions_source.cpp handles/claims.cpp
    handles/sampling_source.cpp handles/slots.cpp handles/tracer.cpp perf/exec_stop.cpp
    perf/kernel_source.cpp perf/kernel_tracer.cpp perf/perf_attributes.cpp perf/perf_events.cpp
    perf/perf_messages.cpp perf/permissions.cpp perf/pump.cpp perf/samples.cpp perf/system.cpp
    perf/tasks.cpp perf/tracefs.cpp perf/tracepoints.cpp probes/function_code.cpp
    probes/function_probes.cpp probes/inventory.cpp probes/parameters.cpp probes/probe_source.cpp
    probes/probe_text.cpp probes/probed_file.cpp probes/uprobes.cpp probes/usdt_notes.cpp
    probes/usdt_source.cpp selected_names.cpp syscalls/bpf.cpp syscalls/call_tracker.cpp
    syscalls/descriptors.cpp syscalls/numbers.cpp syscalls/path_copier.cpp
    syscalls/syscalls_source.cpp waits/blocked_thread.cpp waits/kernel_waits.cpp
    waits/polled_waits.cpp waits/wait_records.cpp waits/waits_source.cpp
  LINKS lookback_buffer)
# As one unit, it would keep the rest of the build waiting.
set_target_properties(lookback_sources PROPERTIES UNITY_BUILD_BATCH_SIZE 28)
target_link_libraries(lookback_sources PRIVATE lookback_optional_Traceevent lookback_optional_Zydis)

# The numbers of system calls differ between architectures, and libc's header lists this one's.
execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -x c++ -dM -E -include sys/syscall.h /dev/null
  OUTPUT_VARIABLE system_calls COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" system_calls "${system_calls}")
list(SORT system_calls)
list(TRANSFORM system_calls REPLACE "define SYS_(.*)" "{SYS_\\1, \"\\1\"},\n")
list(JOIN system_calls "" system_calls)
file(CONFIGURE OUTPUT system_call_numbers.inc CONTENT "${system_calls}")
target_include_directories(lookback_sources PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The add-ons are found relative to the command, so that the prefix can be moved.
include(GNUInstallDirs)
file(RELATIVE_PATH addon_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/lookback)
set_source_files_properties(addons/preload.cpp PROPERTIES
  COMPILE_DEFINITIONS LOOKBACK_ADDON_FOLDER="${addon_folder}")
