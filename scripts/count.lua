-- Reads all that is stored of some days of a name. The caller works the counts out.
--
-- KEYS   the state hash; the name's history; day keys
-- ARGV   the fields of the history that are wanted, or none for all
-- Reply  Lines: now; the name's record; its tally; each day key, or '?' if that is no counter; then
--        each field of the history, and its value. A line is empty for what is missing.
--
-- include server format

local state, history, days = KEYS[1], KEYS[2], #KEYS - 2
local spread = table.unpack or unpack

local stored = redis.call('HMGET', state, 'format', history)
-- guard count-format: another format keeps its counts elsewhere.
checkFormat(state, stored[1])
local record = stored[2] or ''
local tally = redis.call('HMGET', state, record .. ' ' .. history)[1] or ''
local lines = { string.format('%d', tonumber(redis.call('TIME')[1])), record, tally }

local counts, found = {}, 0
if days > 0 then
  counts = redis.call('MGET', spread(KEYS, 3))
end
for i = 1, days do
  if counts[i] then
    found = found + 1
    lines[3 + i] = string.find(counts[i], '^%d+$') and counts[i] or '?'
  else
    lines[3 + i] = ''
  end
end
-- guard count-wrong-type: MGET gives a key of another type as missing.
if found < days and redis.call('EXISTS', spread(KEYS, 3)) > found then
  for i = 1, days do
    if not counts[i] and redis.call('EXISTS', KEYS[2 + i]) == 1 then
      lines[3 + i] = '?'
    end
  end
end

local fields = {}
if #ARGV == 0 then
  fields = redis.call('HGETALL', history)
else
  for i, value in ipairs(redis.call('HMGET', history, spread(ARGV))) do
    fields[2 * i - 1], fields[2 * i] = ARGV[i], value or ''
  end
end
return table.concat(lines, '\n') .. '\n' .. table.concat(fields, '\n')
