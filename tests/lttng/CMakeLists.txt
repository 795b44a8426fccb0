lookback_add_test(lttng
  SOURCES babeltrace.cpp compat_test.cpp examples_test.cpp fixture.cpp foreign_test.cpp
    kernel_test.cpp pairs_test.cpp
  LINKS lookback_test_support lookback_reader_part)
target_compile_definitions(lttng_test PRIVATE
  SOURCE_ROOT="${lookback_SOURCE_DIR}" PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}"
  LIBRARY_FOLDER="$<TARGET_FILE_DIR:lookback_shared>"
  C_COMPILER="${CMAKE_C_COMPILER}" CXX_COMPILER="${CMAKE_CXX_COMPILER}"
  IS_SANITIZED=${is_sanitized})

# Each file gives its own meaning to a provider's header, so no two may be one unit.
function(lookback_use_providers target)
  lookback_configure(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} PRIVATE programs ${lookback_SOURCE_DIR}/compat/lttng/include)
  target_link_libraries(${target} PRIVATE ${ARGN})
  add_dependencies(lttng_test ${target})
endfunction()

add_library(lttng_providers STATIC programs/classic.c programs/modern.c)
lookback_use_providers(lttng_providers lookback::lttng)
add_executable(lttng_every_macro programs/every_macro.c programs/messages.c)
lookback_use_providers(lttng_every_macro lttng_providers lookback::lttng)

add_executable(lttng_lenient programs/lenient.c)
lookback_use_providers(lttng_lenient lookback::lttng)

add_library(lttng_modern SHARED programs/modern.c)
lookback_use_providers(lttng_modern lookback::lttng)
set_target_properties(lttng_modern PROPERTIES C_VISIBILITY_PRESET hidden)
add_executable(lttng_shop programs/shop.cpp programs/shop_provider.cpp)
lookback_use_providers(lttng_shop lttng_modern lookback::lttng)

add_executable(lttng_late programs/late.c)
lookback_use_providers(lttng_late ${CMAKE_DL_LIBS})
add_library(lttng_late_plugin MODULE programs/late.c)
lookback_use_providers(lttng_late_plugin ${CMAKE_DL_LIBS})
