-- A sequence's ceiling is its highest value plus its `room`. No value repeats, because:
--
--  1. The ceiling rises no faster than the rate. So no later state of the sequence can pass an
--     earlier one's ceiling, raised by the rate for the time since.
--  2. When writes may have been lost, the sequence skips to that height. The hash gives one such
--     ceiling, and a caller that remembers the sequence gives another.
--  3. Reservations stay a margin below the ceiling, for an old primary that still serves and for
--     clocks that differ.
--  4. An operator's raise breaks rule 1. So it gives nothing above the old ceiling until hosts have
--     had `notice` seconds to hear of it, and a host rebuilds a sequence only from memory that is
--     younger than that.

local DEFAULT_RATE = 100000
-- In seconds of the rate:
local MOST_ROOM, MOST_MARGIN = 120, 60
local KEPT_FOR_NEED = 30 -- which spare stock may not take
local SLOWEST_CALL = 2

-- Returns how far above `value` a ceiling stands by now.
local function distanceTo(ceiling, value)
  local distance = minus(ceiling.highest, value)
  -- guard skip-room: a burst may have taken all of it.
  distance = distance + ceiling.room
  -- guard skip-time: so may steady demand, for as long as the ceiling has been out of date.
  distance = distance + ceiling.rate * ceiling.age
  return distance
end

-- Works out the skip that is due. `stored` and `seen` are the ceilings of the hash and the caller,
-- each given only if it shows a loss. Returns the skip, and the room after it.
local function skipFor(sequence, stored, seen)
  local left = minus(sequence.max, sequence.highest)
  local byHash = stored and math.max(distanceTo(stored, sequence.highest), 0) or 0
  local byCaller = 0
  -- guard caller-ceiling: it may know of a later state than the hash.
  if seen then
    byCaller = distanceTo(seen, sequence.highest)
  end
  -- guard restore-outranks: the operator has already dealt with a skip that would not fit.
  if seen and byCaller >= left and tonumber(sequence.restored) > tonumber(seen.restored) then
    byCaller = 0
  end

  local room = 0
  local excess = byCaller - byHash
  -- A caller dates its ceiling from when its call left, so that runs a little above the hash's.
  -- The excess is paid back as negative room.
  -- guard owed: a second load of the same snapshot must still skip past the values given next.
  if stored and excess > 0 and excess < SLOWEST_CALL * sequence.rate then
    room = -excess
  end

  local skip = math.floor(math.max(byHash, byCaller))
  -- guard share-ends-skip: during a move, the values above the maximum are the other side's.
  if sequence.move then
    skip = math.min(skip, math.max(left, 0))
  end
  return skip, room
end

local function isRaiseUnheard(sequence)
  return sequence.clock - sequence.raised < sequence.notice
end

-- Returns how many values may be reserved now.
local function free(sequence, isSpare)
  -- guard margin: see rule 3.
  local margin = MOST_MARGIN
  -- guard margin-grows: a skip leaves no room, and values must still come.
  margin = math.min(margin, (sequence.clock - sequence.skipped) / 2)
  -- guard spare: other hosts may have callers waiting.
  if isSpare then
    margin = margin + KEPT_FOR_NEED
  end
  local n = math.floor(sequence.room - sequence.rate * margin)
  -- guard raise-waits: see rule 4.
  if isRaiseUnheard(sequence) then
    n = math.min(n, sequence.allowance)
  end
  return math.max(n, 0)
end

-- Starts the notice of a raise. Meanwhile only `allowance` values are given: those that the old
-- ceiling still covers.
local function announceRaise(sequence, allowance)
  if sequence.stored then -- else no host has heard of the sequence on this timeline
    sequence.raised, sequence.allowance = sequence.clock, allowance
  end
end

-- `rate` is '' for no change.
local function setRate(sequence, rate)
  if rate == '' then
    return
  end
  if tonumber(rate) > sequence.rate then
    -- guard rate-announced: see rule 4.
    announceRaise(sequence, free(sequence, false))
    sequence.room = math.huge
  end
  sequence.rate, sequence.chosenRate = tonumber(rate), rate
  sequence.room = math.min(sequence.room, MOST_ROOM * sequence.rate)
end

-- Has the sequence go on after `value`, unless it is past that. The ceiling goes with it.
local function raiseTo(sequence, value)
  -- guard never-lowers: the values above are taken.
  if sequence.highest and minus(value, sequence.highest) <= 0 then
    return
  end
  -- guard raise-announced: see rule 4.
  announceRaise(sequence, 0)
  sequence.highest = value
end
