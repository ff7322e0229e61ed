-- Mends a state hash and returns its term. It never mints. Runs after server.lua and primary.lua.
--
-- A term is a stretch of one history of the data: 'IDENTITY FORMAT SIDE BORN ERA OFFSET'.
-- Every doubt has one remedy: draw an offset, which starts a new term.
--
-- KEYS[1]  the state hash
-- ARGV     2 the caller's term, or ''   3 the epoch as text   4 the epoch in Unix time   5 the term's calls, as far as the
--          caller knows   6 the mark that a move has left for new hashes, '' for none, or '?'; then 7 'Move', to make
--          that mark this hash's side; or, if one name is in trouble,
--          7 'CounterWrap' or 'Rollback'   8 the era in which it arose   9 the name's field   10 the highest second seen
-- Reply    lines: now, predecessor, the recovery made, microseconds to wait, the term ('' while waiting);
--          or 'mark', having written nothing, if it must be known
-- Errors   those of the opening

local DAY, APART, NEVER = 86400, 2 ^ 29, 2 ^ 40
local epoch, trouble, field = ARGV[4] + 0, ARGV[7], ARGV[9]
local stored = read(KEYS[1], 'born', 'latest', 'offset', 'ends', 'lapses', 'dated', 'era', 'wrapped', 'calls', 'side', field)
local home, moved = locate(stored)
local born, latest, offset = tonumber(stored.born) or now, tonumber(stored.latest) or 0, tonumber(stored.offset) or 0
local ends, era, calls = tonumber(stored.ends) or 0, tonumber(stored.era) or 0, tonumber(stored.calls) or 0
-- `dated` is the era that `lapses` was set for. Hosts of the first release draw without setting either.
local lapses = stored.dated == stored.era and tonumber(stored.lapses) or math.huge
local wrapped, recovery, wait = tonumber(stored.wrapped) or 0, '', false

local function secondMidnight(unix)
  return unix - (unix - epoch) % DAY + 2 * DAY
end

-- The caller's term is lost unless it came before the stored one, or is that one with all its calls.
local knownSide, knownBorn, knownEra, knownOffset = match(ARGV[2], ' (%a+) (%d+) (%d+) (%d+)$')
local lost = knownEra and knownEra + 0 >= era
  and not (knownBorn == stored.born and knownEra == stored.era and knownOffset == stored.offset and calls >= ARGV[5] + 0)

-- A side that Redis has lost comes back from the caller. The low side's offset lasts as long as it does.
local mark = (trouble == 'Move' or not stored.format) and ARGV[6] ~= '' and ARGV[6]
if mark == '?' then
  return 'mark'
end
refuseRetired(mark)
local side = mark or stored.side or knownSide ~= 'all' and knownSide or false
local scale, itsFormat = (side or 'all') == 'all' and 1 or 1 / 2, side == 'high' and ARRIVING or FORMAT

ends = stored.side == 'low' and side ~= 'low' and 0 or ends

-- Draws an offset far from zero and from the last one known. It rises with the microseconds
-- faster than anyone mints, so two restores of one snapshot within a second cannot meet.
local function draw(kind)
  local avoid = (lost and knownOffset + 0 or offset) / scale
  offset = APART + time[2] * 2000
  if offset > avoid - APART then
    offset = offset + 2 * APART
  end
  offset, era, lapses = offset * scale, math.max(era, tonumber(knownEra) or 0) + 1, secondMidnight(now)
  ends = math.max(ends, secondMidnight(math.max(now, latest)), side == 'low' and NEVER or 0)
  recovery = kind
end

if stored.format and moved then
  draw('NewPrimary')
  born = now
elseif lost then
  draw((not stored.format or (era == 0 and knownBorn ~= stored.born)) and 'StateLost' or 'Rollback')
elseif not stored.format and find(KEYS[1], '{', 1, true) then
  draw('') -- on Cluster each new name finds no hash, and must not wait
  born, latest = 0, now
elseif side ~= stored.side then
  draw('')
elseif field and ARGV[8] + 0 >= era then
  -- Each draw can push a name a second ahead, so wraps may not outrun the clock.
  wait = trouble == 'CounterWrap' and wrapped == now
  if not wait then
    draw(trouble)
    wrapped = trouble == 'CounterWrap' and now or wrapped
  end
end

-- Puts the name past all that the caller has seen.
if trouble == 'Rollback' then
  local second, last, count = ARGV[10] + 1, match(stored[field] or '', '^%S+ (%d+) %d+ %d+ (%d+)$')
  if not last or last + 0 < second then
    count = last and last + 0 >= second - second % DAY and count or '0'
    redis.call('HSET', KEYS[1], field, format('%s %d %d 0 %s', ARGV[3], second, offset, count))
  end
  ends = math.max(ends, secondMidnight(epoch + second))
end

-- A lost history may have used the second in which this hash was made.
if now == born and latest == 0 then
  wait = true
else
  latest = math.max(latest, now)
end

if side then
  redis.call('HSET', KEYS[1], 'side', side)
end
-- A value over 64 bytes makes Redis index the hash instead of scanning it.
redis.call('HSET', KEYS[1], 'about', 'State of redisid. It keeps IDs from repeating: do not edit, expire or delete it.',
  'format', itsFormat, 'server', replid or '', 'home', home, 'born', format('%d', born), 'latest', format('%d', latest),
  'offset', format('%d', offset), 'ends', format('%d', ends), 'lapses', format('%d', math.min(lapses, secondMidnight(now))),
  'era', format('%d', era), 'dated', format('%d', era), 'wrapped', format('%d', wrapped), 'calls', format('%d', calls))
local term = format('%s %s %s %d %d %d', identity, itsFormat, side or 'all', born, era, offset)
return format('%s\n%s\n%s\n%d\n%s', time[1], predecessor, recovery, wait and 1e6 - time[2] or 0, wait and '' or term)
