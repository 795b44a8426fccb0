lookback_add_test(branches
  SOURCES blocks_test.cpp calls_test.cpp handles_test.cpp reading_test.cpp stepping_test.cpp
    ${lookback_SOURCE_DIR}/src/runtime/short_name.cpp
  LINKS lookback_test_support lookback_sources lookback_reader_part)
target_compile_definitions(branches_test PRIVATE
  BRANCHES_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs"
  BRANCHES_SUBJECT="${CMAKE_CURRENT_SOURCE_DIR}/programs/subject.c"
  BRANCHES_SANITIZED=${is_sanitized})

# The programs that are traced. Those that aren't linked with Lookback have no sanitizer.
function(traced_program target source)
  cmake_parse_arguments(PARSE_ARGV 2 program "MODULE" "LIBRARY" "OPTIONS")
  lookback_add_subject(branches ${target} ${source} ${program_MODULE})
  target_compile_options(${target} PRIVATE -fno-stack-protector -fno-sanitize=all
    ${program_OPTIONS})
  target_link_options(${target} PRIVATE LINKER:-z,now)
  if(program_LIBRARY)
    target_link_libraries(${target} PRIVATE ${program_LIBRARY})
  else()
    target_link_options(${target} PRIVATE -fno-sanitize=all)
    target_compile_definitions(${target} PRIVATE UNLINKED)
  endif()
endfunction()

traced_program(traced_plain subject.c OPTIONS -O0)
traced_program(traced_blocks subject.c LIBRARY lookback::lookback
  OPTIONS -O0 -fsanitize-coverage=trace-pc)
traced_program(traced_calls subject.c OPTIONS -O2 -finstrument-functions)
traced_program(traced_linked subject.c LIBRARY lookback::static OPTIONS -O0 -finstrument-functions)
traced_program(traced_throws throws.cpp LIBRARY lookback::lookback
  OPTIONS -O2 -finstrument-functions)
traced_program(traced_first plugin.c MODULE OPTIONS -O2 -finstrument-functions -DPLUGIN=first)
traced_program(traced_other plugin.c MODULE OPTIONS -O2 -finstrument-functions -DPLUGIN=other)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  traced_program(traced_sequence sequence.c OPTIONS -O0)
  traced_program(traced_path path.c)
  target_link_options(traced_path PRIVATE -nostdlib -static)
endif()
