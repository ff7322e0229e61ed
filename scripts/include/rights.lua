-- Fails if any command that minting needs would. `scratch` is a key of no other use, and is gone
-- afterwards, or within a second of a failure.
local function tryCommands(scratch)
  -- A full server refuses only a script's first write, and only one that may take memory.
  redis.call('SET', scratch, '0', 'EX', '1')
  redis.call('INCRBY', scratch, '0')
  redis.call('GET', scratch)
  redis.call('MGET', scratch)
  redis.call('EXISTS', scratch)
  redis.call('TTL', scratch)
  redis.call('EXPIREAT', scratch, '1')

  redis.call('HGETALL', scratch)
  redis.call('HDEL', scratch, 'field')
  redis.call('HSET', scratch, 'field', '0')
  redis.call('HDEL', scratch, 'field')
  redis.call('HINCRBY', scratch, 'field', '0')
  redis.call('HDEL', scratch, 'field')
end
