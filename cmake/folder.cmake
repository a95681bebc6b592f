# Makes the library queue_NAME from the sources in the current folder.
function(queue_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "PUBLIC;PRIVATE")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(queue_${name} STATIC ${sources})
  target_include_directories(queue_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(queue_${name} PUBLIC ${folder_PUBLIC} PRIVATE ${folder_PRIVATE})
  queue_warnings(queue_${name})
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
  # `dev lint` joins the same files in the same order.
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]" OUTPUT_VARIABLE paths)
  list(JOIN paths "\n" lines)
  file(WRITE ${PROJECT_BINARY_DIR}/embedded/${symbol}.list "${lines}\n")
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
