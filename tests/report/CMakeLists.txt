lookback_add_test(report SOURCES report_test.cpp
  LINKS lookback_test_support lookback_ctf lookback_output)

if(NOT LOOKBACK_SANITIZE)
  add_test(NAME Report.ViewerWorksInChromium COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/browser_test.sh
    $<TARGET_FILE:lookback_cli> $<TARGET_FILE:report_test>)
  set_tests_properties(Report.ViewerWorksInChromium PROPERTIES
    LABELS report,slow SKIP_RETURN_CODE 77 TIMEOUT 1200)
endif()
