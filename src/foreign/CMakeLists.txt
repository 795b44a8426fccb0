lookback_add_part(foreign
  SOURCES decoder.cpp decoder_process.cpp events.cpp failure.cpp fields.cpp kernel_events.cpp
    lives.cpp system_calls.cpp threads.cpp traces.cpp wire.cpp
  LINKS lookback_ctf lookback_model)
target_link_libraries(lookback_foreign PRIVATE lookback_optional_Babeltrace2 fmt::fmt ${CMAKE_DL_LIBS})

if(NOT Babeltrace2_FOUND)
  set_source_files_properties(decoder.cpp events.cpp failure.cpp fields.cpp
    PROPERTIES HEADER_FILE_ONLY ON)
  target_sources(lookback_foreign PRIVATE no_decoder.cpp)
endif()

# Other tools' files that need no libbabeltrace2.
target_sources(lookback_foreign PRIVATE
  chrome.cpp chrome_events.cpp chrome_json.cpp chrome_values.cpp other_formats.cpp)
target_link_libraries(lookback_foreign PRIVATE nlohmann_json::nlohmann_json protozero::protozero)
