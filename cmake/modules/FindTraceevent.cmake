include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(Traceevent::traceevent traceevent/event-parse.h traceevent)
