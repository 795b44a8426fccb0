lookback_add_test(attach
  SOURCES calls_test.cpp probes_test.cpp services_test.cpp targets_test.cpp waits_test.cpp
  LINKS lookback_test_support)
target_compile_definitions(attach_test PRIVATE
  ATTACH_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs")

# Their code must be the same in every kind of build, and they know nothing of Lookback.
function(attach_program target source optimisation)
  lookback_add_subject(attach ${target} ${source} FALSE)
  target_compile_options(${target} PRIVATE ${optimisation} -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endfunction()

attach_program(attach_probed probed.cpp "SHELL:-O2 -fomit-frame-pointer")
attach_program(attach_probed_plainly probed.cpp -O0)
attach_program(attach_blocking blocking.cpp -O2)
