-- Finds which of the commands that redisid's scripts need are closed to this user.
-- Each write has a bad argument, so one that is allowed fails without writing.
--
-- KEYS[1]  a state hash      KEYS[2]  a day key
-- Reply    the commands that were denied or are unknown, with spaces between

local denied = {}
for _, command in ipairs({
  { 'TIME' }, { 'INFO', 'replication' }, { 'HMGET', KEYS[1], 'format' }, { 'HSET', KEYS[1], 'odd', 'number', 'of' },
  { 'INCRBY', KEYS[2], 'bad' }, { 'DECRBY', KEYS[2], 'bad' }, { 'EXPIREAT', KEYS[2], 'bad' },
  { 'SET', KEYS[2], '0', 'bad' }, { 'TTL', KEYS[2] }, { 'GET', KEYS[2] }, { 'MGET', KEYS[2] },
  { 'EXISTS', KEYS[2] }, { 'TYPE', KEYS[2] },
}) do
  local reply = redis.pcall(unpack(command))
  local problem = type(reply) == 'table' and reply.err or ''
  if problem:find("can't run this command") or problem:find('ACL failure') or problem:find('Unknown') then
    denied[#denied + 1] = command[1]
  end
end
return table.concat(denied, ' ')
