# CMake's own module for curses makes no target.
include(${CMAKE_CURRENT_LIST_DIR}/LookbackImport.cmake)
lookback_import(Ncurses::ncursesw ncurses.h ncursesw tinfo)
