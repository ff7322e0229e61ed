-- A day's count is kept twice, and the higher mends the other. The day key has a TTL, may be
-- evicted, and is shared with other programs. The tally is in the state hash, so it stands or falls
-- with the term. When a name's next day begins, its tally goes to its history.
--
-- A date is a number of days since 1970. A zone is a number of seconds east of UTC.
--
-- Fields of the state hash, where HISTORY is the key of a name's history:
--   HISTORY         the name's record: 'EPOCH ZONE DATE', of its latest day
--   RECORD HISTORY  that day's tally

local DAY = 86400
local EXACT = 2 ^ 53 -- a Lua number rounds from here on

-- Returns what a call's names have in common. `isNews` says that the caller may be the first to
-- bring this retention to one of them today.
local function newDay(server, state, epoch, zone, date, retention, isNews)
  return {
    state = state,
    now = server.now,
    epoch = tonumber(epoch),
    zone = tonumber(zone),
    date = tonumber(date),
    record = epoch .. ' ' .. zone .. ' ' .. date,
    retention = retention,
    isNews = isNews,
  }
end

-- Adds n to a name's count for the day; `amount` is n as text. Returns the count, the count as the
-- tally had it before, and how far the day key was too low. Or returns nil and a refusal, having
-- changed no count.
local function countUp(day, dayKey, history, amount, n)
  local tallied = redis.pcall('HINCRBY', day.state, day.record .. ' ' .. history, amount)
  local count = redis.pcall('INCRBY', dayKey, amount)

  -- guard copies-differ: one has lost counts, or failed, or another program counts on the day key.
  local isDoubtful = count ~= tallied
  -- guard day-begins: its epoch is yet to be checked, and its TTL to be set.
  local isFirst = tallied == n
  -- guard retention-is-news: the TTL may be too short.
  local isNews = day.isNews
  if isDoubtful or isFirst or isNews or count >= EXACT then
    -- include history tend
    return tend(day, dayKey, history, amount, count, tallied)
  end
  return count, count - n, 0
end
