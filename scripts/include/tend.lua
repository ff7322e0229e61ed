-- What a count needs when it is a day's first, or its two copies differ: see days.lua.

-- Returns the refusal for arguments that are unusable, or nil.
local function whyBadArguments(day, amount)
  -- guard plain-numbers: another spelling would be another day, with a tally of its own.
  local isOddDay = day.record ~= string.format('%d %d %d', day.epoch, day.zone, day.date)
  -- guard epoch-is-midnight: no Go host could share a name that had any other.
  local isOddEpoch = (day.epoch + day.zone) % DAY ~= 0
  -- guard amount-is-digits: Redis takes no other spelling, and the name's data is not to blame.
  local isOddAmount = not string.find(amount, '^[1-9]%d*$')
  -- guard retention-is-digits: the day key would be left with no TTL, or deleted.
  local isOddRetention = not string.find(day.retention, '^%d+$')
  if isOddDay or isOddEpoch or isOddAmount or isOddRetention then
    return 'arguments'
  end
end

-- Returns why a name with this record cannot mint on `day`, or nil.
local function whyNotThisDay(day, record)
  -- guard record-damaged: the epoch of any other text is unknown.
  local epoch, zone = string.match(record or day.record, '^(%-?%d+) (%-?%d+) %d+$')
  if not epoch then
    return 'damaged'
  end
  -- guard epoch: under two epochs, one ID stands for two different days' counts.
  if tonumber(epoch) ~= day.epoch or tonumber(zone) ~= day.zone then
    return 'epoch ' .. epoch .. ' ' .. zone
  end
end

-- Returns a name's record, and what its history has for `day`. Or returns nil and a refusal.
local function readName(day, history)
  local record = redis.call('HMGET', day.state, history)[1]
  local refusal = record ~= day.record and whyNotThisDay(day, record)
  if refusal then
    return nil, refusal
  end
  local date = string.format('%d', day.date)
  local stored = redis.pcall('HMGET', history, date, 'oldest', 'retention')
  -- guard history-is-hash: it may be another program's key.
  if stored.err then
    return nil, blame(stored, 'history')
  end
  return {
    record = record,
    count = tonumber(stored[1]) or 0,
    oldest = tonumber(stored[2]) or day.date,
    retention = tonumber(stored[3]),
  }
end

-- Returns the name's retention, which is the longest that any caller has asked for.
local function extendRetention(history, stored, asked)
  -- guard longest-retention: another host may count on it.
  if stored == 0 or (stored and asked ~= 0 and stored >= asked) then
    return stored
  end
  redis.call('HSET', history, 'retention', string.format('%d', asked))
  return asked
end

local function dropExpiredDays(day, history, oldest, retention)
  oldest = math.min(oldest, day.date)
  local firstKept = math.floor((day.now - retention + day.zone) / DAY) - 1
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

-- Makes `day` a name's latest.
local function beginDay(day, history, name, retention)
  if name.record and name.record ~= day.record then
    finishDay(day.state, history, name.record)
  end
  redis.call('HSET', day.state, history, day.record)
  dropExpiredDays(day, history, name.oldest, retention)
end

-- Gives a day key the TTL of the name's retention, unless it has a longer one.
local function setTTL(day, dayKey, retention)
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

-- Takes the replies of the two increments. Returns why they give no count, or nil.
local function whyNoCount(count, tallied)
  if type(tallied) == 'table' then
    return blame(tallied, 'damaged')
  elseif type(count) == 'table' then
    return blame(count, 'key')
  end
  -- guard exact-count: two counts could round to one ID.
  if count >= EXACT or tallied >= EXACT then
    return count >= EXACT and 'key' or 'damaged'
  end
end

-- Takes back the increments that were made.
local function undo(day, dayKey, tally, n, count, tallied)
  local less = string.format('%d', -n)
  if tallied == n then
    redis.call('HDEL', day.state, tally)
  elseif type(tallied) == 'number' then
    redis.call('HINCRBY', day.state, tally, less)
  end
  if count == n then
    redis.call('EXPIREAT', dayKey, '1')
  elseif type(count) == 'number' then
    redis.call('INCRBY', dayKey, less)
  end
end

-- Takes what the day key and the tally came to with `amount` more. Returns what countUp does.
local function tend(day, dayKey, history, amount, count, tallied)
  local tally, n = day.record .. ' ' .. history, tonumber(amount)
  local refusal = whyBadArguments(day, amount) or whyNoCount(count, tallied)
  local name
  if not refusal then
    name, refusal = readName(day, history)
  end
  if refusal then
    -- guard refusal-undone: nothing was minted, and the next call must be judged as this one was.
    undo(day, dayKey, tally, n, count, tallied)
    return nil, refusal
  end

  local retention = extendRetention(history, name.retention, tonumber(day.retention))
  -- The tally alone cannot tell: a call that failed part-way may have left one.
  if tallied == n or name.record ~= day.record then
    beginDay(day, history, name, retention)
  end
  -- guard day-resumes: after a reset, the clock comes to a finished day again.
  tallied = math.max(tallied, name.count + n)

  local shortfall = 0
  -- guard day-key-low: it was evicted, deleted or lowered.
  if count < tallied then
    shortfall = tallied - count
    count = redis.call('INCRBY', dayKey, string.format('%d', shortfall))
  end
  -- guard tally-low: other programs count on the day key too.
  redis.call('HSET', day.state, tally, string.format('%d', count))
  setTTL(day, dayKey, retention)
  return count, tallied - n, shortfall
end
