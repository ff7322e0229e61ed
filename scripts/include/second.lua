-- Finds the term and the second of a call's IDs.

-- Returns the term, and why it cannot mint yet, if so. Usually all is as the caller last saw it.
-- Any other call goes to term.lua.
local function findTerm(server, state, side, seenTerm, seenSecond, seenCalls)
  local stored =
    redis.call('HMGET', state, 'format', 'server', 'term', 'second', 'calls', 'replaced')
  local second, calls = tonumber(stored[4]) or 0, tonumber(stored[5]) or 0
  local offset, itsSide = (stored[3] or ''):match('^%d+%.(%d+)%.%d+%.%d+%.(%a+)$')

  -- guard usual-format: an upgrade may have begun.
  local isOtherFormat = stored[1] ~= FORMAT
  -- guard usual-server: it may be a new primary.
  local isOtherServer = stored[2] ~= server.identity
  -- guard usual-term: it may not follow the caller's.
  local isOtherTerm = stored[3] ~= seenTerm
  -- guard usual-calls: the data may have been rolled back.
  local lacksCalls = calls < (tonumber(seenCalls) or 0)
  -- guard usual-second: the same.
  local lacksSeconds = second < (tonumber(seenSecond) or 0)
  -- guard usual-open: the term may have to wait.
  local isUnused = calls == 0

  local isChanged = isOtherFormat or isOtherServer or isOtherTerm or not offset
  if isChanged or lacksCalls or lacksSeconds or isUnused then
    -- include format primary term
    return enterTerm(server, state, parseTerm(seenTerm, seenSecond, seenCalls), side)
  end
  return {
    text = seenTerm,
    offset = tonumber(offset),
    side = itsSide,
    second = second,
    calls = calls,
    replaced = stored[6],
  }
end

-- Brings the term's second up to the clock, and counts the call. Returns why no ID of `day` can
-- have that second, having written nothing; or nil.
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
  local date = math.floor((second + day.zone) / DAY)
  -- guard date: the caller has named another day's keys.
  if date ~= day.date then
    return string.format('date %d', date)
  end

  if second ~= term.second then
    term.second = second
    -- guard second-stored: the next caller's clock reading may be lower.
    redis.call('HSET', day.state, 'second', string.format('%d', second))
  end
  -- guard calls-counted: a caller that has seen more of them can then prove a rollback.
  term.calls = redis.call('HINCRBY', day.state, 'calls', '1')
end
