# Runs at install time, when the prefix is known and the program is there to describe its own commands.
string(RANDOM unique)
string(APPEND drafts "-${unique}")

function(install_text text folder name)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  file(WRITE "${drafts}/${name}" "${text}")
  file(INSTALL "${drafts}/${name}" DESTINATION "${folder}")
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()

macro(install_description kind folder name)
  execute_process(COMMAND "${program}" --describe ${kind} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  install_text("${text}" "${folder}" ${name})
endmacro()

install_description(man "${man}/man1" queue.1)
install_description(bash "${data}/bash-completion/completions" queue)
install_description(zsh "${data}/zsh/site-functions" _queue)

cmake_path(ABSOLUTE_PATH bin BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
file(READ "${unit}" text)
string(REPLACE "=/usr/bin/queue " "=${bin}/queue " text "${text}")
install_text("${text}" lib/systemd/system queue.service)

file(REMOVE_RECURSE "${drafts}")
