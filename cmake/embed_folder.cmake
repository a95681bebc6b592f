# The build-time half of queue_embed_folder.
file(GLOB names RELATIVE ${FOLDER} LIST_DIRECTORIES false ${FOLDER}/*/*)
# An editor leaves hidden files and backups.
list(FILTER names INCLUDE REGEX "^[a-z]+/[A-Za-z_][^/]*\\.[a-z]+$")

set(rows "")
cmake_path(GET FOLDER PARENT_PATH watched)
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} text)
  string(APPEND rows "      {\"${name}\"sv, R\"embedded(${text})embedded\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include <string_view>
#include <utility>
#include <vector>
namespace queue {
using namespace std::string_view_literals;
std::vector<std::pair<std::string_view, std::string_view>> ${SYMBOL}() {
  return {
${rows}  };
}
}
")

# A folder's time changes when a file in it comes or goes.
file(GLOB entries ${FOLDER} ${FOLDER}/*)
list(TRANSFORM names PREPEND ${FOLDER}/)
set(rule ${OUTPUT}: ${watched} ${entries} ${names})
list(TRANSFORM rule REPLACE " " "\\\\ ")
list(JOIN rule " " rule)
file(WRITE ${OUTPUT}.d "${rule}\n")
