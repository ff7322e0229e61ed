-- Creates, alters, restores, shows or reserves from a sequence. Runs after server.lua and primary.lua.
--
-- KEYS     1 the counter: the highest value reserved   2 its state hash
-- ARGV     2 'reserve', 'create', 'alter', 'restore' or 'show'
--          3 for reserve, how many values; for create and restore, the highest value in use
--          4, 5 a rate and a maximum to set, or ''   6 a nonce by which a retry of create knows its own work
--          7-12 what the caller remembers, or '': the counter, its room, the seconds since, the rate, the
--          maximum, the last restore; 7 is 'none' once the caller has looked for a hash under another spelling
--          13 '1' if the values are spare stock, which must leave room for other hosts' needs
-- Reply    lines: predecessor, outcome, A, B, room, rate, maximum, the last restore, how many values were skipped
-- Outcomes 'ok', 'skipped', 'rewound'  the values after A, up to B, are the caller's; 'rewound' voids those it held
--          'shown', 'pending'  nothing was written. A is the counter or '', B the highest value known, and the room is
--                     the hash's highest. The skip is what a restart would cost or, if pending, what the next use will
--          'bare'     the counter has no hash, at time A: look for one under another spelling
--          'missing'  nobody knows where the sequence was       'exists'  create found a counter, at A
--          'behind'   create was given less than A, which has been reserved
--          'over'     A is past the maximum                     'full'    a skip from A would pass it
--          'counter', 'state'  that key holds something else          'moving'  a move has fixed the maximum
--          'spent'    and the values up to that are used up
-- Errors   those of the opening
--
-- A sequence's ceiling is its counter plus its `room`. The ceiling rises no faster than the rate, so no
-- later state can cross the line that starts at an earlier one's ceiling and rises at that rate. A skip
-- to the line therefore clears all that was lost. Reservations stay a margin below the ceiling, for an
-- old primary that still serves and for clocks apart. Values stay decimal text: a Lua number would round them.

local HIGHEST, DEFAULT_RATE = '9223372036854775807', 1e5
local MOST_ROOM, MOST_MARGIN, KEPT_FOR_NEED, SLOWEST_CALL = 120, 60, 30, 2 -- in seconds of the rate
local operation, amount, nonce, clock = ARGV[2], ARGV[3], ARGV[6], now + time[2] / 1e6
local function given(i)
  return ARGV[i] ~= '' and ARGV[i] ~= 'none' and ARGV[i]
end

-- Returns a - b: exact up to 2^53, and always of the right sign.
local function minus(a, b)
  local function halves(text)
    local sign, digits = match(text, '^(%-?)(%d+)$')
    sign = sign == '' and 1 or -1
    return sign * (tonumber(string.sub(digits, 1, -10), 10) or 0), sign * tonumber(string.sub(digits, -9), 10)
  end
  local aHigh, aLow = halves(a)
  local bHigh, bLow = halves(b)
  return (aHigh - bHigh) * 1e9 + (aLow - bLow)
end

local function higher(a, b)
  return a and b and (minus(a, b) < 0 and b or a) or a or b
end

local function isInt64(text)
  return (text == '0' or find(text, '^%-?[1-9]%d*$')) and minus(text, HIGHEST) <= 0 and minus(text, '-' .. HIGHEST) >= -1
end

local function refuse(outcome, at)
  return predecessor .. '\n' .. outcome .. '\n' .. (at or '') .. '\n\n\n\n\n\n'
end

local kinds = { redis.call('TYPE', KEYS[1]).ok, redis.call('TYPE', KEYS[2]).ok }
local counter = kinds[1] == 'string' and redis.call('GET', KEYS[1])
if kinds[1] ~= 'none' and not (counter and isInt64(counter)) then
  return refuse('counter')
elseif kinds[2] ~= 'none' and kinds[2] ~= 'hash' then
  return refuse('state')
end
local stored = read(KEYS[2], 'highest', 'room', 'at', 'skipped', 'rate', 'max', 'restored', 'nonce', 'refilled', 'recent',
  'move')
local seen, home, moved = given(7), locate(stored)
-- A default is never stored, so that it cannot outrank a limit that some host remembers.
local setRate, setMax = stored.rate or given(10), stored.max or given(11)
local rate, max = tonumber(setRate or given(4) or DEFAULT_RATE), given(5) or setMax or HIGHEST
local room, elapsed = tonumber(stored.room or MOST_ROOM * rate), clock - tonumber(stored.at or stored.refilled or clock)
local skipped, restored = math.min(tonumber(stored.skipped or 0), clock), stored.restored or '0'
local toLine = room + rate * math.abs(elapsed)
local known = higher(stored.highest, seen)
local base, skip, owed, outcome = higher(counter, known), 0, 0, 'ok'

-- The data may lack writes if the hash says so, or if the caller has seen more than is here.
local lowered = counter and known and minus(counter, known) < 0
local hashKnows = stored.highest and (moved or not counter or minus(counter, stored.highest) < 0)
local callerKnows = seen and (not stored.highest or minus(higher(counter, stored.highest), seen) < 0)

if operation == 'create' then
  if counter and stored.nonce ~= nonce then
    return refuse('exists', counter)
  elseif not counter and known and minus(amount, known) < 0 then
    return refuse('behind', known)
  end
  base = counter or amount
elseif counter and not known and ARGV[7] == '' then
  return refuse('bare', time[1])
elseif operation == 'restore' then
  -- Hosts that are cut off still serve their blocks, so leave them room if the maximum allows.
  base, restored = higher(base, amount), format('%d', math.max(now * 1e6 + time[2], restored + 1))
  skip = (hashKnows or callerKnows or not counter) and MOST_ROOM * rate or 0
  skip = skip < minus(max, base) and skip or 0
elseif not base then
  return refuse('missing')
end
if operation ~= 'restore' and (hashKnows or callerKnows) then
  if hashKnows then
    skip = minus(higher(counter, stored.highest), base) + toLine
  end
  if callerKnows then
    local itsRate = tonumber(given(10) or DEFAULT_RATE)
    local line = minus(seen, base) + tonumber(given(8) or MOST_ROOM * itsRate) + itsRate * ARGV[9]
    -- A restore that the caller has not heard of outranks its line, where that would pass the maximum.
    if line < minus(max, base) or restored + 0 <= tonumber(given(12) or 0) then
      -- A host dates its line from when its call left, so that runs a little above the hash's. The ceiling
      -- must not, or a second restore of the same snapshot could land among values given after this one.
      owed = hashKnows and line - skip < SLOWEST_CALL * rate and math.max(line - skip, 0) or 0
      skip = math.max(skip, line)
    end
  end
  skip, outcome = math.max(math.floor(skip), 0), lowered and not (moved and stored.highest) and 'rewound' or 'skipped'
end

if operation == 'show' then
  skip = outcome == 'ok' and stored.highest and math.max(math.floor(toLine), 0) or skip
  return format('%s\n%s\n%s\n%s\n%s\n%.0f\n%s\n\n%.0f', predecessor, outcome == 'ok' and 'shown' or 'pending', counter or '',
    base, stored.highest or base, rate, max, skip)
elseif stored.move and given(5) and not (stored.move == 'abandoned' and operation == 'restore') then
  return refuse('moving')
elseif stored.move and operation == 'reserve' and amount ~= '0' and skip >= minus(max, base) then
  return refuse('spent')
elseif minus(max, base) < 0 then
  return refuse('over', base)
elseif skip > minus(max, base) then
  if callerKnows then -- its line must also stop the callers that know less
    redis.call('HSET', KEYS[2], 'format', FORMAT, 'highest', base, 'room', format('%.0f', skip), 'at', format('%.6f', clock),
      'rate', setRate or '', 'max', setMax or '')
  end
  return refuse('full', base)
elseif skip > 0 or outcome ~= 'ok' then
  room, skipped = 0 - owed, clock
else
  room = room + rate * math.max(elapsed, 0)
end
if given(4) then
  room, rate = given(4) + 0 > rate and math.huge or room, given(4) + 0
end
room = math.min(room, MOST_ROOM * rate)

-- At the limit, grant at least 10 ms of the rate at a time, so that callers do not spin.
local wanted = operation == 'reserve' and math.min(amount + 0, minus(max, base) - skip) or 0
local margin = math.min(MOST_MARGIN, (clock - skipped) / 2) + (ARGV[13] == '1' and KEPT_FOR_NEED or 0)
local free = math.floor(room - rate * margin)
local n = free >= math.min(wanted, rate / 100) and math.min(wanted, free) or 0

local function advance(by)
  redis.call('INCRBY', KEYS[1], format('%.0f', by))
  return redis.call('GET', KEYS[1])
end
if base ~= counter then
  redis.call('SET', KEYS[1], base)
end
local after = skip > 0 and advance(skip) or base
local last = n > 0 and advance(n) or after

-- Hosts of the first release skip by 10 * recent * (1 + the time since `refilled`), which must reach the line too.
local recent = tonumber(stored.recent or 0) * math.exp(-math.abs(clock - tonumber(stored.refilled or clock)) / 60)
room, clock = format('%.6f', room - n), format('%.6f', clock)
setRate, setMax = given(4) or setRate or '', given(5) or setMax or ''
redis.call('HSET', KEYS[2], 'format', FORMAT, 'server', replid or '', 'home', home, 'highest', last, 'room', room, 'at', clock,
  'skipped', format('%.6f', skipped), 'rate', setRate, 'max', setMax, 'restored', higher(restored, given(12)),
  'move', not given(5) and stored.move or '',
  'nonce', given(6) or stored.nonce or '', 'refilled', clock, 'recent', format('%.0f', math.max(recent, MOST_ROOM * rate / 10)))
return table.concat({ predecessor, outcome, after, last, room, setRate, setMax, restored, format('%.0f', skip) }, '\n')
