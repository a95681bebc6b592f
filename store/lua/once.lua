-- Makes a command's call safe to repeat. Its first two arguments are CLIENT, a random name for the process, and NUMBER,
-- which rises with each new call. A repeat gets the first reply. A client has one such call under way at a time, and
-- gives up repeating it within REMEMBER_MS.

local Once = {}

local REMEMBER_MS = 120000

Timers.on('c', function(client) redis.call('HDEL', prefix .. 'calls', client) end)

-- `body` gets the arguments, of which its own start at the third.
function Once.register(name, kind, body)
  Call.register(name, kind, function(arguments)
    local client, number = arguments[1], tonumber(arguments[2])
    local last = redis.call('HGET', prefix .. 'calls', client)
    if last then
      local last_number, reply = cmsgpack.unpack(last)
      if number < last_number then Call.refuse('STATE', 'this call has been overtaken by a later one') end
      if number == last_number then
        -- A write, so that WAIT after the repeat covers the first call too.
        redis.call('HSET', prefix .. 'calls', client, last)
        return reply
      end
    end
    Chores.run()
    local reply = body(arguments)
    redis.call('HSET', prefix .. 'calls', client, cmsgpack.pack(number, reply))
    Timers.set('c', client, now + REMEMBER_MS)
    return reply
  end)
end
