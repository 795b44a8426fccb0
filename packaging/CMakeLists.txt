# The manual, the views of the Parquet tables, shell completion, and the packages that `cpack` makes.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples/fleet/
  DESTINATION ${CMAKE_INSTALL_DATADIR}/lookback)
install(FILES lookback.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME lookback)
# Debian's zsh looks in the first of these under /usr, and in the second under /usr/local.
foreach(folder IN ITEMS vendor-completions site-functions)
  install(FILES lookback.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder} RENAME _lookback)
endforeach()

foreach(manager IN ITEMS system user)
  install(FILES lookback-archive.service DESTINATION lib/systemd/${manager})
endforeach()

# It is written from the command's help, so the command must run here.
if(NOT CMAKE_CROSSCOMPILING AND NOT LOOKBACK_SANITIZE)
  add_custom_command(OUTPUT lookback.1
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/make-manual
      $<TARGET_FILE:lookback_cli> ${CMAKE_CURRENT_SOURCE_DIR}/lookback.1.in lookback.1
    DEPENDS lookback_cli make-manual lookback.1.in VERBATIM)
  add_custom_target(lookback_manual ALL DEPENDS lookback.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lookback.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The Lookback project")
  set(CPACK_PACKAGE_FILE_NAME lookback-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The recording and reader libraries, their headers, and the lookback command.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Also has the package run ldconfig.
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  include(CPack)
endif()
