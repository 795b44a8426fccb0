# Each scenario must hold, and must fail once any one of the steps listed with it is removed.
function(add_spin_scenario name model)
  cmake_parse_arguments(PARSE_ARGV 2 scenario "" "" "WITH;NEEDS")
  list(TRANSFORM scenario_WITH PREPEND -D)
  set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${model})
  set(tests Spin.${name}.Holds)
  add_test(NAME ${tests} COMMAND ${check} holds ${scenario_WITH})
  foreach(step IN LISTS scenario_NEEDS)
    string(TOUPPER NO_${step} macro)
    list(APPEND tests Spin.${name}.Needs_${step})
    add_test(NAME Spin.${name}.Needs_${step} COMMAND ${check} fails ${scenario_WITH} -D${macro})
  endforeach()
  # `slow` leaves them out of the sanitizer runs, which would check the same model again.
  set_tests_properties(${tests} PROPERTIES LABELS spin,slow SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

add_spin_scenario(OwnLanes ring.pml WITH OWN=2 SUBS=3 CALLS0=3 CALLS1=5
  NEEDS exchange_to_take count_before_release write_before_publishing)
add_spin_scenario(SharedLane ring.pml WITH OWN=0 CALLS0=1 CALLS1=3
  NEEDS key exchange_to_claim completeness_check help_to_close count_before_opening)
add_spin_scenario(BothKindsAndAReader ring.pml WITH OWN=1 READER CALLS0=2 CALLS1=3
  NEEDS generation_check look_at_the_commit)
add_spin_scenario(Rescue rescue.pml
  NEEDS version_check second_cell exchange_to_write rescue_before_taking generation_check)
add_spin_scenario(CellsAndSlots profile.pml
  NEEDS exchange_to_take version_check hiding fresh_time time_check)
