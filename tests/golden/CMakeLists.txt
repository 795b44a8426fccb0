# The output of every reading command on stored traces. See golden.py.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(group IN ITEMS print stats explain profile export report snapshot list tail)
  add_test(NAME Golden.${group} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/golden.py
    $<TARGET_FILE:lookback_cli> ${group})
  set_tests_properties(Golden.${group} PROPERTIES LABELS golden TIMEOUT 300)
endforeach()
