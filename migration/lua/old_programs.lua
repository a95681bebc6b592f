-- Tells a program of release 0.1.0 why it cannot go on. Each of its commands and pools starts with one of these calls,
-- and ends on QUEUE_FORMAT, whereas a pool would try a missing function for ever.

local Names = require('store/lua/names')

local function refuse()
  return redis.error_reply('QUEUE_FORMAT a later release has upgraded this Redis; upgrade this program too')
end

Names.register_public('policy_offer', { 'no-writes' }, refuse)
Names.register_public('chores', { 'no-writes' }, refuse)
Names.register_public('join', { 'no-writes' }, refuse)

return {}
