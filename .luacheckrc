-- The Lua that Redis gives to functions.
std = "lua51"
read_globals = { "bit", "cjson", "cmsgpack", "redis", "struct" }
max_line_length = 120
-- cmake/link_lua.cmake writes it.
files["store/lua/functions.lua"] = { read_globals = { "SOURCE_MAP" } }
files["frameworks/scripts"] = { read_globals = { "ARGV", "KEYS" } }
