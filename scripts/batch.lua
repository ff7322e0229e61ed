-- Runs an operator's commands in one step, if what they were worked out from still stands.
--
-- KEYS     all that the commands use; the first is a hash, if there are conditions
-- ARGV     how many conditions; for each a field of KEYS[1] and its value, or '' for none; then for
--          each command how many arguments follow its key, its name, its key's place in KEYS, and those
-- Reply    the commands' replies; or 'changed', having run none

local at, replies = 2 + 2 * ARGV[1], {}
for i = 2, at - 1, 2 do
  if (redis.call('HMGET', KEYS[1], ARGV[i])[1] or '') ~= ARGV[i + 1] then
    return 'changed'
  end
end

while ARGV[at] do
  local last = at + 2 + ARGV[at]
  replies[#replies + 1] = redis.call(ARGV[at + 1], KEYS[ARGV[at + 2] + 0], unpack(ARGV, at + 3, last))
  at = last + 1
end
return replies
