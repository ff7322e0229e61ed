-- A day's count is kept twice, and the higher mends the other. The day key has a TTL, may be
-- evicted, and is shared with other programs. The tally is in the state hash, so it stands or falls
-- with the term. When a name's next day begins, its tally goes to its history.
--
-- A date is a number of days since 1970. A zone is a number of seconds east of UTC.
--
-- Fields of the state hash, where HISTORY is the key of a name's history:
--   HISTORY         the name's record: 'EPOCH ZONE DATE', of its latest day
--   RECORD HISTORY  that day's tally
--
-- Fields of a history:
--   DATE            the last tally of that day
--   unused:DATE     how many of the day's IDs were reserved and not handed out
--   retention       for how many seconds a day is kept after it ends, or 0 for ever
--   oldest          the first date that has not been dropped

local DAY = 86400
local EXACT = 2 ^ 53 -- a Lua number rounds from here on

local function dateOf(second, zone)
  return math.floor((second + zone) / DAY)
end

local function tallyField(record, history)
  return record .. ' ' .. history
end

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
  local tally = tallyField(record, history)
  local count = tonumber(redis.call('HMGET', state, tally)[1]) or 0
  -- guard history-never-falls: after a reset, a day can be finished twice.
  local earlier = tonumber(redis.call('HMGET', history, date)[1]) or 0
  -- guard history: the day key may be evicted.
  if count > earlier then
    redis.call('HSET', history, date, string.format('%d', count))
  end
  -- guard tally-deleted: the state hash must not grow with the days.
  redis.call('HDEL', state, tally)
end

-- Returns the name's retention, which is the longest that any caller has asked for.
local function extendRetention(history, asked)
  local stored = tonumber(redis.call('HMGET', history, 'retention')[1])
  -- guard longest-retention: another host may count on it.
  if stored == 0 or (stored and asked ~= 0 and stored >= asked) then
    return stored
  end
  redis.call('HSET', history, 'retention', string.format('%d', asked))
  return asked
end

local function dropExpiredDays(day, history, oldest)
  local retention = extendRetention(history, day.retention)
  oldest = math.min(tonumber(oldest) or day.date, day.date)
  local firstKept = dateOf(day.now - retention, day.zone) - 1
  -- guard kept-for-ever: no day expires.
  if retention == 0 then
    firstKept = oldest
  end
  for date = oldest, firstKept - 1 do
    -- guard days-expire: the history has no TTL.
    redis.call('HDEL', history, string.format('%d', date), string.format('unused:%d', date))
  end
  redis.call('HSET', history, 'oldest', string.format('%d', math.max(oldest, firstKept)))
end

-- Makes `day` a name's latest. Returns the count that its history has for it, or nil and a refusal.
local function beginDay(day, history)
  local record = redis.call('HMGET', day.state, history)[1] or day.record
  local epoch, zone = string.match(record, '^(%-?%d+) (%-?%d+) %d+$')
  -- guard record-damaged: its epoch is unknown.
  if not epoch then
    return nil, 'damaged'
  end
  -- guard epoch: under two epochs, one ID stands for two different days' counts.
  if tonumber(epoch) ~= day.epoch or tonumber(zone) ~= day.zone then
    return nil, 'epoch ' .. epoch .. ' ' .. zone
  end
  local stored = redis.pcall('HMGET', history, string.format('%d', day.date), 'oldest')
  -- guard history-is-hash: it may be another program's key.
  if stored.err then
    return nil, blame(stored, 'history')
  end

  if record ~= day.record then
    finishDay(day.state, history, record)
  end
  redis.call('HSET', day.state, history, day.record)
  dropExpiredDays(day, history, stored[2])
  return tonumber(stored[1]) or 0
end

-- Gives a day key the TTL of the name's retention, unless it has a longer one.
local function setTTL(day, dayKey, history)
  local retention = extendRetention(history, day.retention)
  local ttl = redis.call('TTL', dayKey)
  if retention == 0 then
    -- guard no-ttl: SET takes it off, and needs no further right.
    if ttl >= 0 then
      redis.call('SET', dayKey, redis.call('GET', dayKey))
    end
    return
  end
  local expiry = (day.date + 1) * DAY - day.zone + retention
  -- guard ttl-never-falls: someone has set a longer one.
  if day.now + ttl >= expiry then
    return
  end
  -- guard ttl: or the keys would pile up.
  redis.call('EXPIREAT', dayKey, string.format('%d', expiry))
end

-- Adds to a name's count for the day. `amount` is n as text. Returns the day key's value, the
-- tally's, and whether this begins the day; or nil and a refusal, having changed no count.
local function increment(day, dayKey, history, amount, n)
  local tally = tallyField(day.record, history)
  local tallied = redis.pcall('HINCRBY', day.state, tally, amount)
  if type(tallied) == 'table' then
    return nil, blame(tallied, 'damaged')
  end

  local isFirst = tallied == n
  if isFirst then
    local earlier, refusal = beginDay(day, history)
    if refusal then
      -- guard refusal-lasts: the next call must be the first again.
      redis.call('HDEL', day.state, tally)
      return nil, refusal
    end
    -- guard day-resumes: after a reset, the clock comes to a finished day again.
    tallied = tallied + earlier
  end

  local count = redis.pcall('INCRBY', dayKey, amount)
  if type(count) == 'table' then
    -- guard refusal-uncounted: nothing was minted.
    redis.call('HINCRBY', day.state, tally, '-' .. amount)
    return nil, blame(count, 'key')
  end
  -- guard exact-count: two counts could round to one ID.
  if count >= EXACT or tallied >= EXACT then
    redis.call('HINCRBY', day.state, tally, '-' .. amount)
    redis.call('INCRBY', dayKey, '-' .. amount)
    return nil, count >= EXACT and 'key' or 'damaged'
  end
  return count, tallied, isFirst
end

-- Brings a day key and its tally to the higher of the two. Returns how far the key was too low.
local function reconcile(day, dayKey, history, count, tallied)
  local shortfall = 0
  -- guard day-key-low: it was evicted, deleted or lowered.
  if count < tallied then
    shortfall = tallied - count
    redis.call('INCRBY', dayKey, string.format('%d', shortfall))
  end
  local tally = tallyField(day.record, history)
  -- guard tally-low: other programs count on the day key too.
  redis.call('HSET', day.state, tally, string.format('%d', count + shortfall))
  return shortfall
end
