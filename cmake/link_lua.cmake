# Links the Lua modules in MODULES (paths from ROOT, without .lua) into the one text OUTPUT, which Redis can load.
# Each module becomes a function that runs after those of the modules that it requires.
cmake_minimum_required(VERSION 3.25)

function(link module importers)
  get_property(linked GLOBAL PROPERTY linked)
  if(module IN_LIST linked)
    return()
  elseif(module IN_LIST importers)
    list(JOIN importers " -> " chain)
    message(FATAL_ERROR "Lua modules require one another: ${chain} -> ${module}")
  elseif(NOT module IN_LIST MODULES)
    list(GET importers -1 importer)
    message(FATAL_ERROR "${importer}.lua requires ${module}, and there is no such module")
  endif()
  list(APPEND importers ${module})
  file(READ ${ROOT}/${module}.lua source)
  string(REGEX MATCHALL "require\\('[^']+'\\)" imports "${source}")
  foreach(import IN LISTS imports)
    string(REGEX REPLACE ".*'(.+)'.*" "\\1" import ${import})
    link(${import} "${importers}")
  endforeach()
  set_property(GLOBAL APPEND PROPERTY linked ${module})
endfunction()

foreach(module IN LISTS MODULES)
  link(${module} "")
endforeach()

get_property(linked GLOBAL PROPERTY linked)
set(line 3) # the header's last
foreach(module IN LISTS linked)
  file(READ ${ROOT}/${module}.lua source)
  math(EXPR line "${line} + 1")
  string(APPEND source_map "{ path = '${module}.lua', offset = ${line} }, ")
  string(APPEND body "modules['${module}'] = (function()\n${source}end)()\n")
  string(REGEX REPLACE "[^\n]" "" newlines "${source}")
  string(LENGTH "${newlines}" count)
  math(EXPR line "${line} + ${count} + 1")
endforeach()

include(${ROOT}/cmake/zone_names.cmake)
string(REPLACE "@ZONE_NAMES@" "${zone_names}" body "${body}")

file(WRITE ${OUTPUT} "#!lua name=queue
local modules, SOURCE_MAP = {}, { ${source_map}}
local function require(name) return modules[name] end
${body}")
