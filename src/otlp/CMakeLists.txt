lookback_add_part(otlp
  SOURCES batches.cpp delivery.cpp endpoint.cpp export.cpp items.cpp message.cpp
    reading.cpp reply.cpp settings.cpp tail.cpp trees.cpp
  LINKS lookback_output lookback_reader_part lookback_sources)
target_link_libraries(lookback_otlp PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(lookback_otlp PRIVATE LOOKBACK_VERSION="${PROJECT_VERSION}")

if(CURL_FOUND)
  add_library(lookback_http MODULE http_client.cpp)
  lookback_configure(lookback_http)
  set_target_properties(lookback_http PROPERTIES OUTPUT_NAME lookback-http
    LIBRARY_OUTPUT_DIRECTORY ${lookback_BINARY_DIR}/lib/lookback CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(lookback_http PRIVATE lookback_optional_CURL)
  target_compile_definitions(lookback_http PRIVATE LOOKBACK_VERSION="${PROJECT_VERSION}")
  add_dependencies(lookback_otlp lookback_http)
  if(LOOKBACK_INSTALL)
    include(GNUInstallDirs)
    install(TARGETS lookback_http LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/lookback)
  endif()
endif()
