-- An ID is (second - epoch) * 2^32 + low. Its low bits are the day's count plus the term's offset.

local MOST_AT_ONCE = 2 ^ 27

-- Returns what a call's names have in common. `isNews` says that the caller may be the first to
-- bring this retention to one of them today.
local function newDay(server, state, epoch, zone, date, retention, isNews)
  local day = {
    state = state,
    now = server.now,
    epoch = tonumber(epoch),
    zone = tonumber(zone),
    date = tonumber(date),
    retention = tonumber(retention),
    isNews = isNews,
    record = '',
  }
  day.record = string.format('%d %d %d', day.epoch, day.zone, day.date)
  return day
end

-- Counts a call, which is answered with the term's second as it then stands.
local function countCall(state, term)
  -- guard calls-counted: a caller that has seen more of them can then prove a rollback.
  term.calls = term.calls + 1
  local second, calls = string.format('%d', term.second), string.format('%d', term.calls)
  redis.call('HSET', state, 'second', second, 'calls', calls)
end

-- Returns why a term cannot mint yet, or nil.
local function whyNotOpen(server, term)
  if not term then
    return 'side'
  end
  -- guard wait: see `opens` in term.lua.
  if mustWait(server, term) then
    return string.format('wait %d', 1e6 - server.micros)
  end
end

-- Brings the term's second up to the clock. Returns why no ID of `day` can have it, or nil.
local function advance(server, term, day)
  -- guard second-never-falls: the clock may have been set back.
  local second = math.max(server.now, term.second)
  -- guard before-epoch: the ID would be negative.
  if server.now < day.epoch then
    return 'early'
  end
  -- guard after-epoch: the ID would not fit 63 bits.
  if second - day.epoch >= 2 ^ 31 then
    return 'exhausted'
  end
  -- guard date: the caller has named another day's keys.
  if dateOf(second, day.zone) ~= day.date then
    return string.format('date %d', dateOf(second, day.zone))
  end
  term.second = second
  countCall(day.state, term)
end

-- Returns the low bits of the count `last`, or nil if they have run out since the count `before`.
local function lowBits(term, before, last)
  local base, span, offset = 0, 2 ^ 32, term.offset
  -- guard half: see rule 4 in term.lua.
  if term.side == 'low' or term.side == 'high' then
    span, offset = 2 ^ 31, math.floor(offset / 2)
  end
  -- guard high-half: the same.
  if term.side == 'high' then
    base = 2 ^ 31
  end
  local low = (before + offset) % span + last - before
  -- guard wrap: they would spill into the second, or start again from zero within it.
  if low >= span then
    return nil
  end
  return base + low
end

-- Returns seconds * 2^32 + low as text. A Lua number would round that, so work in millions.
local function compose(seconds, low)
  local units = seconds * 967296 + low -- 2^32 is 4294,967296
  local rest = units % 1e6
  return string.format('%d%06d', seconds * 4294 + (units - rest) / 1e6, rest)
end

-- Reserves consecutive IDs of one name. Returns its line of the reply, and whether that has an ID.
local function reserve(term, day, dayKey, history, amount)
  local n = tonumber(amount)
  -- guard amount: a count must only rise.
  if not n or n < 1 or n > MOST_AT_ONCE then
    return 'amount'
  end

  local count, tallied, isFirst = increment(day, dayKey, history, amount, n)
  if not count then
    return tallied -- the refusal
  end
  local shortfall = 0
  if isFirst or count ~= tallied then
    shortfall = reconcile(day, dayKey, history, count, tallied)
  end
  if isFirst or shortfall > 0 or day.isNews then
    setTTL(day, dayKey, history)
  end

  -- From the tally on, since the IDs that other programs count may be what passed the end.
  local last = lowBits(term, tallied - n, count + shortfall)
  if not last then
    term.hasWrapped = true
    -- guard wrap-uncounted: nobody gets these.
    addUnused(history, day.date, n)
    return 'again'
  end
  local id = compose(term.second - day.epoch, last - n + 1)
  if shortfall > 0 then
    return string.format('%s %d', id, shortfall), true
  end
  return id, true
end

-- Ends a call that has reserved IDs.
local function endIfWrapped(server, state, term)
  -- guard wrap-ends-term: low bits that start again from zero need another second.
  if term.hasWrapped then
    startTerm(server, state, term)
  end
end
