-- store/library.cpp fills these in.
local FORMAT, REVISION, DIGEST = '@FORMAT@', '@REVISION@', '@DIGEST@'
