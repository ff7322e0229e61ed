-- Reserves consecutive IDs for each of several names. Runs after server.lua.
--
-- KEYS[1]  the state hash; with no keys, the call only checks the server
-- KEYS[2…] for each name the key of its first day and, for all names or none,
--          the key of the day after
-- ARGV[3]  the epoch as text         ARGV[5]  retention in seconds, 0 for no TTL
-- ARGV[4]  the epoch in Unix time    ARGV[6]  '1' if the caller has minted before
-- ARGV[7…] for each name: its field in the hash, how many IDs, its first day,
--          and the second, low bits and era of the highest ID the caller has seen
--
-- Reply    {now, news, era, pause, 'RECOVERY:NAME_NUMBER …', a result for each name}
-- Results  the first ID in decimal, or
--          'day SECOND'   no declared key fits that second: call again
--          'wait'         call again after `pause` microseconds
--          'epoch TEXT'   the name belongs to that other epoch
--          'key ERROR', 'record', 'early', 'exhausted'
-- Errors   FORMAT, and those of Redis
--
-- An ID is second * 2^32 + (count + offset) mod 2^32. It is unique because:
--  1. In one history of the data, each ID of a name exceeds the one before.
--  2. Histories that may share a second have offsets far apart. Each draw of an
--     offset starts a new era.
--  3. A second ahead of the clock is taken only under an offset, so an emptied
--     server, which has none, need only wait out the present second.

local FORMAT, DAY, WRAP, APART = '1', 86400, 2 ^ 32, 2 ^ 29
local HEADER, PER_NAME = 7, 6

if #KEYS == 0 then
  return { now, news, 0, 0, '' }
end

local epochText, epoch, retention = ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local names = (#ARGV - 6) / PER_NAME
local daysPerName = (#KEYS - 1) / math.max(names, 1)

local fields = { 'format', 'server', 'born', 'latest', 'offset', 'ends', 'era' }
for i = 1, names do
  fields[HEADER + i] = ARGV[1 + PER_NAME * i]
end
local stored = redis.call('HMGET', KEYS[1], unpack(fields))
if stored[1] and stored[1] ~= FORMAT then
  return redis.error_reply('FORMAT ' .. KEYS[1] .. ' has format ' .. stored[1])
end

-- In Unix time, since names may differ in epoch: the second in which this history
-- began, the highest second it has reached, and the end of its offset.
local born, latest, ends = tonumber(stored[3]) or now, tonumber(stored[4]) or 0, tonumber(stored[6]) or 0
local offset, era = tonumber(stored[5]) or 0, tonumber(stored[7]) or 0
local changed, recoveries, pause = false, '', 0

local function recovered(kind, i)
  recoveries = format('%s%s:%d ', recoveries, kind, i)
end

-- Draws an offset far from zero and from `avoid`, to last until the second
-- midnight after every second in use. It rises with the microseconds faster than
-- anyone mints, so two restores of one snapshot within a second cannot meet.
local function draw(avoid, second)
  offset = APART + micros * 2000
  if offset > avoid - APART then
    offset = offset + 2 * APART
  end
  second = math.max(second, now - epoch, latest - epoch)
  ends = math.max(ends, epoch + second - second % DAY + 2 * DAY)
  era, changed = era + 1, true
end

if not stored[1] then
  changed = true
  if ARGV[6] == '1' then
    recovered('StateLost', 0)
    draw(0, 0)
  elseif find(KEYS[1], '{', 1, true) then
    -- On Cluster each new name finds no hash, and must not wait.
    draw(0, 0)
    born, latest = 0, now
  end
elseif stored[2] ~= server then
  recovered('NewPrimary', 0)
  draw(offset, 0)
  born = now
end

-- A lost history may have used the second in which this one began.
local earliest, waiting = now - epoch, now == born and latest == 0
if waiting then
  pause = 1e6 - micros
elseif now == born then
  earliest = earliest + 1
end
if now > latest and not waiting then
  latest, changed = now, true
end

local writes = {}

local function mint(i)
  local arg = 1 + PER_NAME * i
  local n, firstDay = tonumber(ARGV[arg + 1]), tonumber(ARGV[arg + 2])
  local seenSecond, seenLow = tonumber(ARGV[arg + 3]), tonumber(ARGV[arg + 4])

  local lastSecond, lastLow, lastCount, forcedAt = 0, 0, 0, 0
  if stored[HEADER + i] then
    local itsEpoch, second, low, count, forced = match(stored[HEADER + i], '^(%S+) (%d+) (%d+) (%d+) (%d+)$')
    if itsEpoch ~= epochText then
      return itsEpoch and 'epoch ' .. itsEpoch or 'record'
    end
    lastSecond, lastLow, lastCount, forcedAt = tonumber(second), tonumber(low), tonumber(count), tonumber(forced)
  end
  local countedDay = lastSecond - lastSecond % DAY

  -- The caller has seen more than Redis holds. One draw answers a loss for all names.
  if seenSecond > lastSecond or (seenSecond == lastSecond and seenLow > lastLow) then
    local seenEra = tonumber(ARGV[arg + 5])
    if seenEra >= era or epoch + seenSecond + 1 >= ends then
      recovered('Rollback', i)
      era = math.max(era, seenEra)
      draw((seenLow - lastCount) % WRAP, seenSecond)
    end
    lastSecond, lastLow = seenSecond, seenLow
  end

  if waiting then
    return 'wait'
  elseif earliest < 0 then
    return 'early'
  end

  local second = earliest > lastSecond and earliest or lastSecond
  while second < 2 ^ 31 do
    local midnight = second - second % DAY
    local day = midnight / DAY - firstDay
    if day < 0 or day >= daysPerName then
      return format('day %d', second)
    end
    local key = KEYS[2 + daysPerName * (i - 1) + day]

    local count = redis.pcall('INCRBY', key, ARGV[arg + 1])
    if type(count) == 'table' then
      if find(count.err, 'WRONGTYPE') or find(count.err, 'integer') or find(count.err, 'overflow') then
        return 'key ' .. count.err
      end
      error(count.err)
    end

    -- Looking at the TTL once a second is enough, unless the key is new.
    if retention > 0 and (second ~= seenSecond or count == n) then
      local expiry = epoch + midnight + DAY + retention
      if redis.call('TTL', key) < expiry - now - 1 then
        redis.call('EXPIREAT', key, format('%d', expiry))
      end
    end

    local lost = (midnight == countedDay and lastCount or 0) - (count - n)
    if lost > 0 then
      recovered('DayKeyLost', i)
      count = redis.call('INCRBY', key, format('%d', lost))
      -- Java hosts may have counted further than the hash knows.
      if epoch + second + 1 >= ends then
        draw(offset, second)
      end
    end

    local low = (count - n + (epoch + second < ends and offset or 0)) % WRAP + 1
    while low + n > WRAP do
      recovered('CounterWrap', i)
      draw(offset, second)
      low = (count - n + offset) % WRAP + 1
    end

    if second > lastSecond or low > lastLow then
      writes[#writes + 1] = ARGV[arg]
      writes[#writes + 1] = format('%s %d %d %d %d', epochText, second, low + n - 1, count, forcedAt)
      if epoch + second > latest then
        latest, changed = epoch + second, true
      end
      -- Doubles are exact only below 2^53, so work in base 10^6: 2^32 is 4294,967296.
      local units = second * 967296 + low
      return format('%d%06d', second * 4294 + (units - units % 1e6) / 1e6, units % 1e6)
    end

    -- Out of order: take the next second, but no faster than the clock moves.
    redis.call('DECRBY', key, ARGV[arg + 1])
    if forcedAt == now then
      pause = 1e6 - micros
      return 'wait'
    end
    forcedAt, second = now, second + 1
  end
  return 'exhausted'
end

local reply = { now, news, 0, 0, '' }
for i = 1, names do
  reply[5 + i] = mint(i)
end
reply[3], reply[4], reply[5] = era, pause, recoveries

-- An error before this point leaves a day key too high: a gap, never a repeat.
if changed then
  -- A value over 64 bytes makes Redis index the hash instead of scanning it.
  redis.call('HSET', KEYS[1], 'about', 'State of redisid. It keeps IDs from repeating: do not edit, expire or delete it.',
    'format', FORMAT, 'server', server, 'born', format('%d', born), 'latest', format('%d', latest),
    'offset', format('%d', offset), 'ends', format('%d', ends), 'era', format('%d', era))
end
if writes[1] then
  redis.call('HSET', KEYS[1], unpack(writes))
end
return reply
