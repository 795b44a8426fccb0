# One program for each tool, all around the same harness. A peer that is not found is left out.
find_package(Threads REQUIRED)
add_custom_target(bench_programs)

function(lookback_add_bench_program tool)
  add_executable(bench_${tool} programs/${tool}.cpp)
  lookback_configure(bench_${tool})
  target_link_libraries(bench_${tool} PRIVATE Threads::Threads ${ARGN})
  # Where a loop happens to lie can change its speed by more than the tools differ.
  target_compile_options(bench_${tool} PRIVATE -falign-loops=64)
  set_target_properties(bench_${tool} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${lookback_BINARY_DIR}/bin)
  add_dependencies(bench_programs bench_${tool})
endfunction()

lookback_add_bench_program(floor)
# Start-up is measured against this one, so it searches the build folder for libraries too.
set_target_properties(bench_floor PROPERTIES BUILD_RPATH ${lookback_BINARY_DIR}/src/runtime)
lookback_add_bench_program(lookback lookback::lookback)
lookback_add_bench_program(requests lookback::lookback)
lookback_add_bench_program(profiled)
target_compile_options(bench_profiled PRIVATE -g)
lookback_add_bench_program(compat lookback::lttng)
target_include_directories(bench_compat SYSTEM PRIVATE programs)

# The same loop around code with each kind of instrumentation.
add_library(bench_traced OBJECT programs/traced.cpp)
lookback_configure(bench_traced)
function(lookback_add_traced_program name option)
  add_executable(bench_${name} programs/traced_code.c $<TARGET_OBJECTS:bench_traced>)
  lookback_configure(bench_${name})
  target_compile_options(bench_${name} PRIVATE ${option})
  target_link_libraries(bench_${name} PRIVATE Threads::Threads lookback::lookback)
  set_target_properties(bench_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${lookback_BINARY_DIR}/bin)
  add_dependencies(bench_programs bench_${name})
endfunction()
lookback_add_traced_program(blocks -fsanitize-coverage=trace-pc)
lookback_add_traced_program(calls -finstrument-functions)

# Only Clang can instrument for XRay, and link its run-time library.
find_program(XRAY_CLANG clang++)
if(XRAY_CLANG)
  execute_process(COMMAND ${XRAY_CLANG}
      -print-file-name=libclang_rt.xray-fdr-${CMAKE_SYSTEM_PROCESSOR}.a
    OUTPUT_VARIABLE xray_library OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(IS_ABSOLUTE "${xray_library}")
  add_library(bench_xray_start OBJECT programs/xray.cpp)
  lookback_configure(bench_xray_start)
  set(objects $<TARGET_OBJECTS:bench_traced> $<TARGET_OBJECTS:bench_xray_start>)
  add_custom_command(OUTPUT ${lookback_BINARY_DIR}/bin/bench_xray
    COMMAND ${XRAY_CLANG} -O2 -pthread -fxray-instrument -fxray-instruction-threshold=1 ${objects}
      -x c ${CMAKE_CURRENT_SOURCE_DIR}/programs/traced_code.c -o ${lookback_BINARY_DIR}/bin/bench_xray
    DEPENDS programs/traced_code.c bench_traced bench_xray_start ${objects} VERBATIM)
  add_custom_target(bench_xray_program DEPENDS ${lookback_BINARY_DIR}/bin/bench_xray)
  add_dependencies(bench_programs bench_xray_program)
endif()

# The job server, with its sites and without. One unit each, so that they are optimised alike.
get_target_property(example_sources job_server SOURCES)
list(TRANSFORM example_sources PREPEND ${lookback_SOURCE_DIR}/examples/job_server/)
foreach(program IN ITEMS bench_example bench_example_off)
  add_executable(${program} ${example_sources})
  lookback_configure(${program})
  target_link_libraries(${program} PRIVATE Threads::Threads lookback::lookback)
  target_compile_options(${program} PRIVATE -falign-loops=64)
  set_target_properties(${program} PROPERTIES UNITY_BUILD ON EXPORT_COMPILE_COMMANDS OFF
    RUNTIME_OUTPUT_DIRECTORY ${lookback_BINARY_DIR}/bin)
  add_dependencies(bench_programs ${program} lookback_static)
endforeach()
target_compile_definitions(bench_example_off PRIVATE LOOKBACK_DISABLE)

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(LTTNG_UST QUIET IMPORTED_TARGET lttng-ust>=2.13)
endif()
if(LTTNG_UST_FOUND)
  lookback_add_bench_program(lttng PkgConfig::LTTNG_UST)
  # LTTng's headers include the provider again by name, and expand it to code that isn't ours.
  target_include_directories(bench_lttng SYSTEM PRIVATE programs)
endif()

find_path(QUILL_INCLUDE_DIR quill/Frontend.h)
if(QUILL_INCLUDE_DIR)
  lookback_add_bench_program(quill)
  target_include_directories(bench_quill SYSTEM PRIVATE ${QUILL_INCLUDE_DIR})
endif()

# conda-forge's build needs its own C++ library, which lies beside it.
find_library(OPENTELEMETRY_TRACE opentelemetry_trace)
if(OPENTELEMETRY_TRACE)
  cmake_path(GET OPENTELEMETRY_TRACE PARENT_PATH folder)
  lookback_add_bench_program(opentelemetry ${OPENTELEMETRY_TRACE}
    ${folder}/libopentelemetry_resources.so ${folder}/libopentelemetry_common.so)
  target_include_directories(bench_opentelemetry SYSTEM PRIVATE ${folder}/../include)
  target_link_directories(bench_opentelemetry PRIVATE ${folder})
endif()
