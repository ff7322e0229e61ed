-- Reserves consecutive IDs for each of several names. Runs after server.lua.
--
-- KEYS[1]  the state hash; with no keys, the call only checks the server
-- KEYS[2…] for each name the key of its first day and, for all names or none,
--          the key of the day after
-- ARGV[3]  the epoch as text         ARGV[5]  retention in seconds, 0 for no TTL
-- ARGV[4]  the epoch in Unix time    ARGV[6]  `born` when the caller last minted, or ''
-- ARGV[7…] each name's field in the hash; then for each name how many IDs, and
--          'DAY ERA SECOND LOW': its first day, and the highest ID the caller has seen
--
-- Reply    lines: now, news, born, era, pause, 'RECOVERY:NAME_NUMBER …', a result for each name
-- Results  the first ID in decimal, or
--          'day SECOND'   no declared key fits that second: call again
--          'wait'         call again after `pause` microseconds
--          'epoch TEXT'   the name belongs to that other epoch
--          'key ERROR', 'record', 'early', 'exhausted'
-- Errors   FORMAT, and those of Redis
--
-- An ID is second * 2^32 + (count + offset) mod 2^32. A name's field records its
-- last one, as 'EPOCH SECOND OFFSET FORCED_AT COUNT'. IDs are unique because:
--  1. In one history of the data, each ID of a name exceeds the one before.
--  2. Histories that may share a second have offsets far apart. Each draw of an
--     offset starts a new era.
--  3. A second ahead of the clock is taken only under an offset, so an emptied
--     server, which has none, need only wait out the present second.
-- Day keys are written first, so an error part-way leaves a gap, never a repeat.

local KEYS, ARGV, redis, type = KEYS, ARGV, redis, type -- locals are quicker
local FORMAT, DAY, WRAP, APART = '1', 86400, 2 ^ 32, 2 ^ 29
local HEAD = 7 -- fields of the hash that come before the names'

if #KEYS == 0 then
  return now .. '\n' .. news .. '\n0\n0\n0\n'
end

local epochText, epoch, names = ARGV[3], ARGV[4] + 0, (#ARGV - 6) / 3
local daysPerName = names > 0 and (#KEYS - 1) / names
local stored = redis.call('HMGET', KEYS[1], 'format', 'server', 'born', 'latest', 'offset', 'ends', 'era',
  unpack(ARGV, 7, 6 + names))
if stored[1] and stored[1] ~= FORMAT then
  return redis.error_reply('FORMAT ' .. KEYS[1] .. ' has format ' .. stored[1])
end
local offset, ends = (stored[5] or 0) + 0, (stored[6] or 0) + 0
local results, writes, written = {}, {}, 0

-- Records name i's last ID, and returns its first.
local function issue(i, record, second, low)
  writes[written + 1], writes[written + 2], written = ARGV[6 + i], record, written + 2
  -- Doubles are exact only below 2^53, so work in base 10^6: 2^32 is 4294,967296.
  local units = second * 967296 + low
  local rest = units % 1e6
  return format('%d%06d', second * 4294 + (units - rest) / 1e6, rest)
end

local function reply(born, era, pause, recoveries)
  if written > 0 then
    redis.call('HSET', KEYS[1], unpack(writes))
  end
  return time[1] .. '\n' .. news .. '\n' .. born .. '\n' .. era .. '\n' .. pause .. '\n' .. recoveries
    .. (names > 0 and '\n' or '') .. table.concat(results, '\n')
end

---- Part 1, for speed: a name that the caller has minted in this very second, with
---- nothing amiss since. Comparing the start of two texts is enough to know that.

if stored[2] == server and stored[3] == ARGV[6] then
  local second, shift = now - epoch, now < ends and stored[5] or '0'
  local moment = format(' %d ', second)
  local recordStart = epochText .. moment .. shift .. ' 0 '
  local seenStart = format('%d ', (second - second % DAY) / DAY) .. stored[7] .. moment
  shift = shift + 0
  for i = 1, names do
    local record, n, seen = stored[HEAD + i], ARGV[5 + names + 2 * i], ARGV[6 + names + 2 * i]
    if record and find(record, recordStart, 1, true) == 1 and find(seen, seenStart, 1, true) == 1 then
      local key, lastCount = KEYS[2 + daysPerName * (i - 1)], sub(record, #recordStart + 1) + 0
      local lastLow = (lastCount + shift) % WRAP
      local count = lastLow >= sub(seen, #seenStart + 1) + 0 and redis.pcall('INCRBY', key, n)
      if type(count) == 'number' then
        local high = lastLow + count - lastCount
        local low = high - n + 1
        if low > lastLow and high < WRAP then
          results[i] = issue(i, recordStart .. format('%d', count), second, low)
        else
          redis.call('DECRBY', key, n)
        end
      end
    end
  end
  if names > 0 and written == 2 * names then
    return reply(stored[3], stored[7], '0', '')
  end
end

---- Part 2: every other case.

-- In Unix time, like `ends`, since names may differ in epoch: the second in which
-- this history began, and the highest that the clock has read.
local born, latest, era = tonumber(stored[3]) or now, tonumber(stored[4]) or 0, tonumber(stored[7]) or 0
local micros, retention = tonumber(time[2]), tonumber(ARGV[5])
local changed, recoveries, pause = not stored[1], '', 0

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

if stored[1] and stored[2] ~= server then
  recovered('NewPrimary', 0)
  draw(offset, 0)
  born = now
elseif ARGV[6] ~= '' and ARGV[6] ~= stored[3] and era == 0 then
  -- The hash that the caller knew is gone, though a newcomer may have made another.
  recovered('StateLost', 0)
  draw(0, 0)
elseif not stored[1] and find(KEYS[1], '{', 1, true) then
  -- On Cluster each new name finds no hash, and must not wait.
  draw(0, 0)
  born, latest = 0, now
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

local function mint(i)
  local n = ARGV[5 + names + 2 * i]
  local firstDay, seenEra, seenSecond, seenLow = match(ARGV[6 + names + 2 * i], '^(%S+) (%d+) (%d+) (%d+)$')
  seenEra, seenSecond, seenLow = seenEra + 0, seenSecond + 0, seenLow + 0

  local lastSecond, lastLow, lastCount, forcedAt = 0, 0, 0, 0
  if stored[HEAD + i] then
    local itsEpoch, second, shift, forced, count = match(stored[HEAD + i], '^(%S+) (%d+) (%d+) (%d+) (%d+)$')
    if itsEpoch ~= epochText then
      return itsEpoch and 'epoch ' .. itsEpoch or 'record'
    end
    lastSecond, lastLow, lastCount, forcedAt = second + 0, (count + shift) % WRAP, count + 0, forced + 0
  end
  local countedDay = lastSecond - lastSecond % DAY

  -- The caller has seen more than Redis holds. One draw answers a loss for all names.
  if seenSecond > lastSecond or (seenSecond == lastSecond and seenLow > lastLow) then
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

  local second = math.max(earliest, lastSecond)
  while second < 2 ^ 31 do
    local midnight = second - second % DAY
    local day = midnight / DAY - firstDay
    if day < 0 or day >= daysPerName then
      return format('day %d', second)
    end
    local key = KEYS[2 + daysPerName * (i - 1) + day]

    local count = redis.pcall('INCRBY', key, n)
    if type(count) == 'table' then
      if find(count.err, 'WRONGTYPE') or find(count.err, 'integer') or find(count.err, 'overflow') then
        return 'key ' .. count.err
      end
      error(count.err)
    elseif count >= 2 ^ 53 then
      redis.call('DECRBY', key, n)
      return 'key its value is too large'
    end

    local expiry = epoch + midnight + DAY + retention
    if retention > 0 and redis.call('TTL', key) < expiry - now - 1 then
      redis.call('EXPIREAT', key, format('%d', expiry))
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

    local shift = epoch + second < ends and offset or 0
    while (count - n + shift) % WRAP + n >= WRAP do
      recovered('CounterWrap', i)
      draw(offset, second)
      shift = offset
    end

    local low = (count - n + shift) % WRAP + 1
    if second > lastSecond or low > lastLow then
      forcedAt = forcedAt == now and now or 0
      return issue(i, format('%s %d %d %d %d', epochText, second, shift, forcedAt, count), second, low)
    end

    -- Out of order: take the next second, but no faster than the clock moves.
    redis.call('DECRBY', key, n)
    if forcedAt == now then
      pause = 1e6 - micros
      return 'wait'
    end
    forcedAt, second = now, second + 1
  end
  return 'exhausted'
end

for i = 1, names do
  results[i] = results[i] or mint(i)
end

if changed then
  -- A value over 64 bytes makes Redis index the hash instead of scanning it.
  redis.call('HSET', KEYS[1], 'about', 'State of redisid. It keeps IDs from repeating: do not edit, expire or delete it.',
    'format', FORMAT, 'server', server, 'born', format('%d', born), 'latest', format('%d', latest),
    'offset', format('%d', offset), 'ends', format('%d', ends), 'era', format('%d', era))
end
return reply(format('%d', born), format('%d', era), format('%d', pause), recoveries)
