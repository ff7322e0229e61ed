-- Fails wherever a call would, and leaves nothing behind. Runs after server.lua and primary.lua.
--
-- KEYS     1 a state hash   2 a key of no other use   3 the mark that a move leaves for new hashes
-- Reply    lines: now, identity
-- Errors   those of the opening, and those of Redis

locate(read(KEYS[1]))
refuseRetired(redis.call('MGET', KEYS[3])[1])
for _, command in ipairs({ 'TTL', 'GET', 'EXISTS', 'TYPE' }) do
  redis.call(command, KEYS[2])
end

-- A full server refuses only a script's first write, and only one that may take memory.
for _, write in ipairs({ { 'INCRBY', '0' }, { 'DECRBY', '0' }, { 'SET', '0' }, { 'HSET', 'ping', '' } }) do
  redis.call(write[1], KEYS[2], unpack(write, 2))
  redis.call('EXPIREAT', KEYS[2], '1')
end
return format('%d\n%s', now, identity)
