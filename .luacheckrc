-- The Lua that Redis gives to functions.
std = "lua51"
read_globals = { "bit", "cjson", "cmsgpack", "redis", "struct" }
max_line_length = 120
