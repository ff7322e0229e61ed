-- A term is a stretch of one timeline of the data, under one offset. A crash or a failover can lose
-- a timeline's end, or fork it. No ID repeats, because:
--
--  1. Within a term, each count of a name's day goes to one caller. days.lua sees to that.
--  2. Any doubt starts a new term, in a second after all that are known to be used. Its offset is
--     far from its parent's and from zero, so the two can share a second and not an ID.
--  3. Only the first term has no offset, and it is never put ahead of the clock. So a server that
--     has lost everything need only wait out the present second.
--  4. During a move, the terms of each server keep to one half of the low 32 bits.
--
-- Fields of the state hash:
--   term    'ERA.OFFSET.OPENS.RESETS.SIDE'
--             era     how many terms came before it
--             offset  what it adds to a count
--             opens   the clock's second from which it mints
--             resets  how often an operator has taken the second back
--             side    'none' before any move, 'low' or 'high' during one, then 'both' or 'retired'
--   second  the latest that an ID may have, in Unix time. Only a reset takes it back.
--   calls   how many calls the term has served
--
-- A caller may remember `term`, `second` and `calls` from its last reply. That is `seen` below.
--
-- Errors  FORMAT, RETIRED

local APART = 2 ^ 29
local BURST = 4 -- terms that may start at once; after those, one a second

-- Returns nil for a text that is no term.
local function parseTerm(text, second, calls)
  local pattern = '^(%d+)%.(%d+)%.(%d+)%.(%d+)%.(%a+)$'
  local era, offset, opens, resets, side = string.match(text or '', pattern)
  if not era then
    return nil
  end
  return {
    text = text,
    era = tonumber(era),
    offset = tonumber(offset),
    opens = tonumber(opens),
    resets = tonumber(resets),
    side = side,
    second = tonumber(second) or 0,
    calls = tonumber(calls) or 0,
  }
end

local function blankTerm(side)
  return { era = 0, offset = 0, opens = 0, resets = 0, side = side, second = 0, calls = 0 }
end

local function saveTerm(state, term)
  local pattern = '%d.%d.%d.%d.%s'
  term.text = string.format(pattern, term.era, term.offset, term.opens, term.resets, term.side)
  -- A value of over 64 bytes makes Redis index the hash, instead of scanning it for each field.
  local about = 'State of redisid. It keeps IDs from repeating: do not edit, expire or delete it.'
  local second = string.format('%d', term.second)
  redis.call('HSET', state, 'about', about, 'term', term.text, 'second', second, 'calls', '0')
  return term
end

-- Stores and returns the term that follows `parent`.
local function startTerm(server, state, parent, cause)
  local term = blankTerm(parent.side)
  term.cause = cause
  term.resets = parent.resets
  term.era = parent.era + 1

  -- guard offset-not-zero: a server that loses everything starts again from there.
  term.offset = APART
  -- Two terms may start from one snapshot within a second.
  -- guard offset-rises: by 2,000 a microsecond, which is faster than the first of them can mint.
  term.offset = term.offset + tonumber(server.micros) * 2000
  -- guard offset-apart: the parent may still be minting, on another primary.
  if term.offset > parent.offset - APART then
    term.offset = term.offset + 2 * APART
  end

  -- guard after-parent: the parent may be ahead of the clock.
  local used = math.max(server.now, parent.second)
  -- guard next-second: a timeline that was lost may have used that one, under any offset.
  term.second = used + 1

  -- Each term takes a second, so without a bound the second could run away from the clock.
  term.opens = server.now + 1 - BURST
  -- guard burst: the parent's turn counts, unless the clock has since been set back.
  if parent.opens <= server.now then
    term.opens = math.max(term.opens, parent.opens + 1)
  end
  return saveTerm(state, term)
end

-- Returns whether Redis lacks something that the caller has seen.
local function hasLost(server, term, seen)
  if seen.text == term.text then
    -- guard lost-calls: the data has been rolled back.
    local lacksCalls = term.calls < seen.calls
    -- guard lost-seconds: the same, though other callers have made up the calls.
    local lacksSeconds = term.second < seen.second
    return lacksCalls or lacksSeconds
  end
  -- guard lost-term: the stored term cannot have come after the caller's.
  local isNoLater = term.era <= seen.era or term.resets < seen.resets
  -- guard shared-second: the caller's next ID could be below its last, from another primary.
  local sharesSecond = math.max(term.second, server.now) <= seen.second
  return isNoLater or sharesSecond
end

-- Returns the parent for a term that must follow both the stored one and the caller's.
local function laterOf(term, seen)
  local parent = blankTerm(term.side)
  local later = term
  -- guard caller-is-parent: its term is the one that may still be minting elsewhere.
  if seen.era >= term.era then
    later = seen
  end
  parent.era, parent.offset, parent.opens = later.era, later.offset, later.opens
  parent.resets = math.max(term.resets, seen.resets)
  -- guard after-caller: its IDs must go on increasing.
  parent.second = math.max(term.second, seen.second)
  -- guard side-from-caller: Redis has lost the move.
  if term.side == 'none' then
    parent.side = seen.side
  end
  return parent
end

-- Makes the term of a hash that has none. `side` is the one that a move has left for new hashes.
local function createTerm(server, state, seen, side, isDamaged)
  local term = blankTerm(side)
  -- guard second-survives: the hash may have lost only its term.
  term.second = tonumber(redis.call('HMGET', state, 'second')[1]) or 0
  -- guard state-lost: the caller knows of a timeline that Redis does not.
  if seen then
    return startTerm(server, state, laterOf(term, seen), 'StateLost')
  end
  -- guard term-damaged: nobody knows what it has used.
  if isDamaged then
    return startTerm(server, state, term, 'StateLost')
  end
  -- guard tag-does-not-wait: each hash tag has a hash of its own, so every new name comes here.
  if string.find(state, '{', 1, true) then
    return startTerm(server, state, term)
  end
  -- guard first-term-waits: see rule 3.
  term.opens = server.now + 1
  return saveTerm(state, term)
end

-- Returns the stored term, or nil; and the identity of the server that last wrote the hash.
local function readTerm(state)
  local stored =
    redis.call('HMGET', state, 'format', 'term', 'second', 'calls', 'server', 'replaced')
  checkFormat(state, stored[1])
  local term = parseTerm(stored[2], stored[3], stored[4])
  if term then
    term.replaced = stored[6]
  end
  return term, stored[5]
end

local function checkSide(side)
  -- guard retired: the fleet mints on another Redis now.
  if string.find(side, '^retired') then
    error('RETIRED')
  end
  -- guard unknown-side: it would be stored in the term.
  if side ~= 'none' and side ~= 'low' and side ~= 'high' and side ~= 'both' then
    checkFormat('the side for new names', side)
  end
end

-- Returns the term to go on under: the stored one or, if there is any doubt of that, a new one.
local function resolveDoubts(server, state, term, writer, seen)
  -- guard reset: what the caller saw before it no longer binds.
  if seen and seen.resets < term.resets then
    seen = nil
  end
  local isLost = seen and hasLost(server, term, seen)
  local parent = isLost and laterOf(term, seen) or term
  local replaced = term.replaced

  -- guard new-primary: it may lack writes, and the old one may still be serving.
  if isNewPrimary(server, state, writer) then
    term = startTerm(server, state, parent, 'NewPrimary')
    replaced = predecessor(server, writer)
  elseif isLost then
    local wasRemade = term.era == 0 and term.text ~= seen.text
    term = startTerm(server, state, parent, wasRemade and 'StateLost' or 'Rollback')
  end
  if writer ~= server.identity then
    sign(server, state, replaced)
  end
  term.replaced = replaced
  return term
end

-- Returns the reply for a term that cannot mint before the clock's next second, or nil.
local function waitFor(server, term)
  -- guard wait: see `opens`.
  if term.calls == 0 and term.opens == server.now + 1 then
    return string.format('wait %d', 1e6 - tonumber(server.micros))
  end
end

-- Returns the term, and why it cannot mint yet, if so. `side` is for a hash that is new.
local function enterTerm(server, state, seen, side)
  local term, writer = readTerm(state)
  -- guard lost-term-waits: a term has no child before it opens, even if Redis has lost it.
  if seen and waitFor(server, seen) then
    return seen, waitFor(server, seen)
  end
  if term then
    checkSide(term.side)
    -- guard doubts-wait: the same for the stored term, or terms would start without bound.
    if waitFor(server, term) then
      return term, waitFor(server, term)
    end
    term = resolveDoubts(server, state, term, writer, seen)
    return term, waitFor(server, term)
  end

  -- guard side-unknown: under a hash tag, no key that tells of a move is within reach.
  if not side and string.find(state, '{', 1, true) then
    return blankTerm(), 'side'
  end
  checkSide(side or 'none')
  isNewPrimary(server, state, writer) -- which refuses a server that could never tell
  term = createTerm(server, state, seen, side or 'none', writer)
  sign(server, state)
  return term, waitFor(server, term)
end
