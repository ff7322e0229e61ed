-- Reads day keys together with the clock that says which days are yet to come.
--
-- KEYS     day keys
-- Reply    lines: now, then for each key its count, '' if it is missing, or '?'
--          if it holds something else

local lines = redis.call('MGET', unpack(KEYS))
local found = 0
for i = 1, #KEYS do
  local value = lines[i]
  found = found + (value and 1 or 0)
  lines[i] = value and (string.find(value, '^%d+$') and value or '?') or ''
end

-- MGET gives a key of another type as missing.
if found < #KEYS and redis.call('EXISTS', unpack(KEYS)) > found then
  for i = 1, #KEYS do
    if lines[i] == '' and redis.call('EXISTS', KEYS[i]) == 1 then
      lines[i] = '?'
    end
  end
end
return redis.call('TIME')[1] .. '\n' .. table.concat(lines, '\n')
