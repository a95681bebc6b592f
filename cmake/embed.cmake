# The build-time half of queue_embed.
set(text "")
foreach(path IN LISTS FILES)
  file(READ ${path} part)
  string(APPEND text "${part}")
endforeach()
file(WRITE ${OUTPUT} "#include <string_view>
namespace queue {
using namespace std::string_view_literals;
extern const std::string_view ${SYMBOL};
const std::string_view ${SYMBOL} = R\"embedded(${text})embedded\"sv;
}
")
