# What `cmake --install` puts beside the program. Nothing goes to /etc, so that no config is ever overwritten.
include(GNUInstallDirs)

install(FILES queue.toml DESTINATION ${CMAKE_INSTALL_DATADIR}/queue)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(CODE "
  set(program \"$<TARGET_FILE:queue>\")
  set(unit \"${CMAKE_CURRENT_SOURCE_DIR}/queue.service\")
  set(bin \"${CMAKE_INSTALL_BINDIR}\")
  set(data \"${CMAKE_INSTALL_DATADIR}\")
  set(man \"${CMAKE_INSTALL_MANDIR}\")
  set(drafts \"${CMAKE_CURRENT_BINARY_DIR}/drafts\")")
install(SCRIPT install.cmake)
