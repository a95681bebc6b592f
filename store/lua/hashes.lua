-- Pages through a hash. Each Redis process orders a hash in its own way, so after a restart or a failover an older
-- cursor would skip fields. A cursor therefore names the load of the library that gave it, and any other starts again.

local Clock = require('store/lua/clock')
local Db = require('store/lua/db')

local Hashes = {}

local this_load

-- Returns about `count` fields, each followed by its value, and the cursor for more or nothing at the end. The first
-- cursor is '', and the others are digits. A field may come twice.
function Hashes.page(key, cursor, count)
  this_load = this_load or string.format('%016d', Clock.microseconds)
  local page = Db.read('HSCAN', key, string.match(cursor, '^' .. this_load .. '(%d+)$') or '0', 'COUNT', count)
  return page[2], page[1] ~= '0' and this_load .. page[1] or nil
end

return Hashes
