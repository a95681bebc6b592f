# Makes the library queue_NAME from the sources in and below the current folder.
function(queue_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(queue_${name} STATIC ${sources})
  target_include_directories(queue_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(queue_${name} PUBLIC ${folder_PUBLIC} PRIVATE ${folder_PRIVATE})
  queue_warnings(queue_${name})
  queue_check_layer(${name})
endfunction()

# Has the build fail if a file of the folder includes or requires one that is not in an earlier row of QUEUE_LAYERS.
function(queue_check_layer name)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS *.cpp *.hpp *.lua)
  add_custom_command(
    OUTPUT layer.checked
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${name} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/check_layer.cmake
    COMMAND ${CMAKE_COMMAND} -E touch layer.checked
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/check_layer.cmake ${PROJECT_SOURCE_DIR}/cmake/layers.cmake
    COMMENT "Checking what ${name}/ uses"
    VERBATIM)
  target_sources(queue_${name} PRIVATE layer.checked)
endfunction()

function(queue_warnings target)
  # Designated initializers leave members out on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wno-missing-field-initializers
                                           $<$<BOOL:${QUEUE_STRICT}>:-Werror>)
endfunction()

# Compiles files into a target, joined in order, as `extern const std::string_view queue::SYMBOL`.
function(queue_embed target symbol)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DOUTPUT=${output} "-DFILES=${ARGN}"
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Compiles the files FOLDER/*/* into a target, as the function `queue::SYMBOL`, which gives each one's path and text.
function(queue_embed_folder target symbol folder)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DOUTPUT=${output} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_folder.cmake
    DEPENDS ${PROJECT_SOURCE_DIR}/cmake/embed_folder.cmake
    DEPFILE ${output}.d
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
