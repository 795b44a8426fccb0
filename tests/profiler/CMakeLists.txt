# The programs that are profiled. Their code must be the same in every kind of build, so they are
# always optimised, and those that need no Lookback have no sanitizer.
function(profiler_program target source)
  cmake_parse_arguments(PARSE_ARGV 2 program "MODULE;RECORDS" "" "OPTIONS")
  lookback_add_subject(profiler ${target} ${source} ${program_MODULE})
  # As one group, or CMake would drop a late option that a sanitizer build has given earlier.
  list(JOIN program_OPTIONS " " options)
  target_compile_options(${target} PRIVATE
    "SHELL:-O2 -fomit-frame-pointer -fno-optimize-sibling-calls ${options}")
  if(program_RECORDS)
    target_link_libraries(${target} PRIVATE lookback::lookback)
  else()
    target_compile_options(${target} PRIVATE -fno-sanitize=all)
    target_link_options(${target} PRIVATE -fno-sanitize=all)
  endif()
endfunction()

lookback_add_test(profiler
  SOURCES addons_test.cpp allocators_test.cpp events_test.cpp handles_test.cpp kernel_test.cpp
    names_test.cpp profile_test.cpp stacks_test.cpp timeline_test.cpp
  LINKS lookback_test_support lookback_sources lookback_reader_part lookback_optional_Libiberty
    lookback_optional_Zstd)
target_compile_definitions(profiler_test PRIVATE
  PROFILER_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs"
  PROFILER_SANITIZED=${is_sanitized})

# The two clocks must not drift apart. It sleeps for nearly all of its minute.
set(long_test Timeline.SamplesAndSwitchesFallInsideTheRightSpans)
add_test(NAME ${long_test}ForAMinute COMMAND profiler_test --gtest_filter=${long_test})
set_tests_properties(${long_test}ForAMinute PROPERTIES
  ENVIRONMENT PROFILER_TEST_SECONDS=60 LABELS profiler,slow TIMEOUT 300 COST 60
  SKIP_REGULAR_EXPRESSION "SKIPPED")

profiler_program(profiled_split split.cpp)
profiler_program(profiled_split_framed split.cpp OPTIONS -fno-omit-frame-pointer)
profiler_program(profiled_split_rebuilt split.cpp OPTIONS -Dwork=other)
profiler_program(profiled_work work.cpp)
profiler_program(profiled_work_dwo work.cpp OPTIONS -gsplit-dwarf)
# A compiler cache may give an object that names the .dwo file of another build folder.
set_target_properties(profiled_work_dwo PROPERTIES CXX_COMPILER_LAUNCHER "")
profiler_program(profiled_waits waits.cpp)
profiler_program(profiled_allocates allocates.cpp OPTIONS -fsized-deallocation)
profiler_program(profiled_allocates_plugin allocates.cpp MODULE OPTIONS -fsized-deallocation)
profiler_program(profiled_allocates_directly allocates.cpp
  OPTIONS -fsized-deallocation -DCALLS_MALLOCX)
profiler_program(profiled_allocates_itself allocates.cpp OPTIONS -fsized-deallocation -DOWNS_MALLOC)
profiler_program(profiled_c_host c_host.c)
profiler_program(profiled_frames frames.c OPTIONS -fno-omit-frame-pointer)
profiler_program(profiled_frames_untabled frames.c
  OPTIONS -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables -g0)
profiler_program(profiled_confine confine.cpp)
profiler_program(profiled_spans spans.cpp RECORDS)
profiler_program(profiled_first plugin.cpp MODULE OPTIONS -DPLUGIN=first)
profiler_program(profiled_other plugin.cpp MODULE OPTIONS -DPLUGIN=other)
