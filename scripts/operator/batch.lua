-- Runs an operator's commands in one step, if what they were worked out from still stands.
--
-- KEYS   a hash; then the commands' other keys
-- ARGV   format       that the hash must have, if it has any
--        conditions   how many there are
--        for each condition, a field of the hash and its value, or '' for none
--        for each command: how many arguments follow its key, its name, its key's place in KEYS,
--        and those arguments
-- Reply  the commands' replies; or 'changed', having run none

local hash, format, conditions = KEYS[1], ARGV[1], tonumber(ARGV[2])
local spread = table.unpack or unpack

local stored = redis.call('HMGET', hash, 'format')[1]
-- guard batch-format: the commands were written for one format.
if stored and stored ~= format then
  error('FORMAT ' .. hash .. ' has format ' .. stored .. '.')
end

for i = 1, conditions do
  local field, value = ARGV[2 * i + 1], ARGV[2 * i + 2]
  -- guard batch-condition: another process has got in between.
  if (redis.call('HMGET', hash, field)[1] or '') ~= value then
    return 'changed'
  end
end

local replies = {}
local at = 3 + 2 * conditions
while ARGV[at] do
  local count, name, key = tonumber(ARGV[at]), ARGV[at + 1], KEYS[tonumber(ARGV[at + 2])]
  replies[#replies + 1] = redis.call(name, key, spread(ARGV, at + 3, at + 2 + count))
  at = at + 3 + count
end
return replies
