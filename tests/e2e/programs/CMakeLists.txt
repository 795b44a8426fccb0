# The programs that the tests run. Each is one unit and holds many scenarios, to build fast.
function(lookback_add_scenarios target library)
  add_executable(${target} scenario.cpp ${ARGN})
  lookback_configure(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${target} PRIVATE ${library} Threads::Threads)
endfunction()

# With the static library, so that a copy of it runs anywhere, as any user.
lookback_add_scenarios(e2e_program lookback::static
  c_sites.c confinement.cpp definitions.cpp keeping.cpp lifetime.cpp load.cpp nesting.cpp
  settings.cpp standard_types.cpp values.cpp)

if(LOOKBACK_SANITIZE)
  return()
endif()

lookback_add_scenarios(e2e_interposed lookback_shared interposed.cpp)

add_executable(e2e_locker locker.c)
lookback_configure(e2e_locker)
target_link_libraries(e2e_locker PRIVATE lookback_shared)

add_library(e2e_shifted_clocks MODULE shifted_clocks.c)
lookback_configure(e2e_shifted_clocks)

add_executable(e2e_plugin_host plugin_host.c)
lookback_configure(e2e_plugin_host)
target_link_libraries(e2e_plugin_host PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

function(lookback_add_plugin name library)
  add_library(e2e_plugin_${name} MODULE plugin.cpp)
  lookback_configure(e2e_plugin_${name})
  target_compile_definitions(e2e_plugin_${name} PRIVATE PLUGIN_NAME="${name}")
  target_link_libraries(e2e_plugin_${name} PRIVATE ${library})
  add_dependencies(e2e_plugin_host e2e_plugin_${name})
endfunction()

lookback_add_plugin(shared lookback_shared)
lookback_add_plugin(first lookback_static)
lookback_add_plugin(second lookback_static)
