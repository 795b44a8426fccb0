# Copies of the recording library and of the readers' side that call lookback_test_point().
lookback_add_runtime_object(ring_runtime)
target_compile_definitions(ring_runtime PUBLIC LOOKBACK_TEST_POINTS)

get_target_property(buffer_sources lookback_buffer SOURCES)
list(TRANSFORM buffer_sources PREPEND ${lookback_SOURCE_DIR}/src/buffer/)
add_library(ring_buffer STATIC ${buffer_sources})
lookback_configure(ring_buffer)
set_target_properties(ring_buffer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(ring_buffer PUBLIC LOOKBACK_TEST_POINTS)
target_compile_options(ring_buffer PRIVATE -O1)
get_target_property(buffer_links lookback_buffer LINK_LIBRARIES)
target_link_libraries(ring_buffer PUBLIC ${buffer_links})

add_executable(ring_puppet puppet.cpp)
lookback_configure(ring_puppet)
target_link_libraries(ring_puppet PRIVATE ring_runtime Threads::Threads)

find_program(LOOKBACK_AARCH64_CXX aarch64-linux-gnu-g++)
find_program(LOOKBACK_QEMU qemu-aarch64)
set(puppet_aarch64 "")
if(LOOKBACK_AARCH64_CXX AND LOOKBACK_QEMU AND NOT LOOKBACK_SANITIZE)
  set(puppet_aarch64 ${CMAKE_CURRENT_BINARY_DIR}/ring_puppet_aarch64)
  set(unit ${lookback_runtime_sources} ${CMAKE_CURRENT_SOURCE_DIR}/puppet.cpp)
  list(TRANSFORM unit REPLACE ".+" "#include \"\\0\"\n")
  list(JOIN unit "" unit)
  file(CONFIGURE OUTPUT ${puppet_aarch64}.cpp CONTENT "${unit}")
  add_custom_command(OUTPUT ${puppet_aarch64}
    COMMAND ${LOOKBACK_AARCH64_CXX} -std=c++20 -O2 -static -pthread -w -DLOOKBACK_TEST_POINTS
      -I${lookback_SOURCE_DIR}/include -I${lookback_SOURCE_DIR}/src
      -MMD -MF ${puppet_aarch64}.d -MT ${puppet_aarch64} ${puppet_aarch64}.cpp -o ${puppet_aarch64}
    DEPENDS ${puppet_aarch64}.cpp DEPFILE ${puppet_aarch64}.d VERBATIM)
endif()
add_custom_target(ring_puppets DEPENDS ring_puppet ${puppet_aarch64})

lookback_add_test(ring
  SOURCES crowd_test.cpp model_test.cpp points_test.cpp stage.cpp
  LINKS ring_buffer lookback_reader_part lookback_test_support rapidcheck)
add_dependencies(ring_test ring_puppets)
target_compile_definitions(ring_test PRIVATE
  LOOKBACK_SOURCES="${lookback_SOURCE_DIR}" LOOKBACK_PUPPET="$<TARGET_FILE:ring_puppet>"
  RING_IS_SANITIZED=${is_sanitized}
  LOOKBACK_QEMU="${LOOKBACK_QEMU}" LOOKBACK_PUPPET_AARCH64="${puppet_aarch64}")
