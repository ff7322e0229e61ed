-- A name's history is a hash with no TTL. Its fields:
--   DATE            the last tally of that day
--   unused:DATE     how many of the day's IDs were reserved and not handed out
--   retention       for how many seconds a day is kept after it ends, or 0 for ever
--   oldest          the first date that has not been dropped

-- Takes the error of a command on one name's data. That name alone is refused if its data is to
-- blame. Any other error ends the call.
local function blame(failure, refusal)
  local text = failure.err
  -- guard one-bad-name: the call's other names go on.
  if text:find('WRONGTYPE') or text:find('integer') or text:find('overflow') then
    return refusal
  end
  error(text)
end

local function addUnused(history, date, n)
  local field = string.format('unused:%d', date)
  local total = redis.pcall('HINCRBY', history, field, string.format('%d', n))
  if type(total) == 'table' then
    blame(total) -- Count will name the key
  end
end

-- Moves the tally of a record's day to the history.
local function finishDay(state, history, record)
  local date = string.match(record, '%d+$')
  local tally = record .. ' ' .. history
  local count = tonumber(redis.call('HMGET', state, tally)[1]) or 0
  -- guard history-never-falls: a repair may have copied a day key that other programs had raised.
  local earlier = tonumber(redis.call('HMGET', history, date)[1]) or 0
  -- guard history: the day key may be evicted.
  if count > earlier then
    redis.call('HSET', history, date, string.format('%d', count))
  end
  -- guard tally-deleted: the state hash must not grow with the days.
  redis.call('HDEL', state, tally)
end
