# Defines lookback::lookback (shared), lookback::static, lookback::lttng and, if they were built,
# lookback::profile and lookback::reader. Each may also be asked for as a component:
# find_package(lookback COMPONENTS reader).
include("${CMAKE_CURRENT_LIST_DIR}/lookback-targets.cmake")

foreach(lookback_component IN LISTS lookback_FIND_COMPONENTS)
  if(TARGET lookback::${lookback_component})
    set(lookback_${lookback_component}_FOUND TRUE)
  elseif(lookback_FIND_REQUIRED_${lookback_component})
    set(lookback_FOUND FALSE)
    set(lookback_NOT_FOUND_MESSAGE "this installation has no lookback::${lookback_component}")
  endif()
endforeach()
