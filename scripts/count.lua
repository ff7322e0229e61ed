-- Reads a name's days, together with the clock that says which are yet to come.
--
-- KEYS     1 the state hash, first so that a proxy which routes by that key chooses the server that
--          mints; then day keys of one year; then the hash of that year's unused IDs
-- ARGV     1 the name's field   2 the first day's field in that last hash: its number in the year
--          3 how its entry in a ledger starts
-- Reply    lines: now; the name's record, retention, days and unused IDs as ledger.lua keeps them;
--          then for each day '' if its key is missing, '?' if that holds something else, or
--          'RESERVED'; and after a space its unused IDs, if there is a number for those

local days, find = #KEYS - 2, string.find
local lines, found, corrected = redis.call('MGET', unpack(KEYS, 2, days + 1)), 0, 0
for i = 1, days do
  local value = lines[i]
  found = found + (value and 1 or 0)
  lines[i] = value and (find(value, '^%d+$') and value or '?') or ''
end

-- MGET gives a key of another type as missing.
if found < days and redis.call('EXISTS', unpack(KEYS, 2, days + 1)) > found then
  for i = 1, days do
    if lines[i] == '' and redis.call('EXISTS', KEYS[i + 1]) == 1 then
      lines[i] = '?'
    end
  end
end

if redis.call('EXISTS', KEYS[#KEYS]) == 1 then
  local fields = {}
  for i = 1, days do
    fields[i] = string.format('%d', ARGV[2] + i - 1)
  end
  for i, unused in ipairs(redis.call('HMGET', KEYS[#KEYS], unpack(fields))) do
    if unused and find(unused, '^%d+$') then
      lines[i], corrected = lines[i] .. ' ' .. unused, corrected + 1
    end
  end
end

local field = ARGV[1]
local copy = redis.call('HMGET', KEYS[1], field, 'kept:' .. field, 'days:' .. field,
  corrected < days and 'unused:' .. field or '', 'held:' .. field)
for i = 3, days == 1 and 4 or 0 do -- a ledger runs to kilobytes
  local at = copy[i] and find(copy[i], ARGV[3], 1, true)
  copy[i] = at and string.match(copy[i], '^ %d+=%d*', at)
end
return redis.call('TIME')[1] .. '\n' .. (copy[1] or '') .. '\n' .. (copy[2] or '') .. '\n' .. (copy[3] or '') .. '\n'
  .. (copy[4] or '') .. (copy[5] or '') .. '\n' .. table.concat(lines, '\n')
