-- Reserves consecutive IDs for each of several names. Runs after ledger.lua and server.lua.
--
-- KEYS     the state hash, then each name's day key
-- ARGV     1 the caller's term   2 the epoch as text   3 the epoch in Unix time   4 the keys' day, from the epoch
--          5 when they expire, or '0'   6 '1' to see to their TTLs now   7 the term's calls, as far as the caller knows;
--          then each name's field; then how many IDs for each, unless that is 1 for all
-- Reply    'recover', having written nothing; or lines: now, the term's calls, then for each name
--          its first ID, or 'raised BY ID' if its day key was low; or else 'day NUMBER' (declare that day's key),
--          'wrap' (run recover.lua), 'epoch TEXT' (the name's own), 'key ERROR', 'record', 'early' or 'exhausted'
--
-- An ID is second * 2^32 + (count + shift) mod 2^32. A name's field records its last as 'EPOCH SECOND SHIFT 0 COUNT'.
--  1. Within a term, each count of a day goes to one caller, and a name's shift changes only with its second.
--  2. Terms that may share a second have offsets far apart: recover.lua sees to that.
--  3. A name is pushed past the clock only under an offset, so an emptied server need only wait out the present second.
--  4. During a move, each of the two servers keeps to its own half of the low 32 bits: its `side`.
-- Day keys are written first, so an error part-way leaves a gap, never a repeat.

local DAY, names, sub, type = 86400, #KEYS - 1, string.sub, type
local state = redis.call('HMGET', KEYS[1], 'format', 'born', 'era', 'offset', 'ends', 'lapses', 'latest', 'calls', 'side',
  unpack(ARGV, 8, 7 + names))
local whole = state[1] and state[2] and state[3] and state[4] and state[5] and state[6] and state[7] and state[8]
local lapses, calls, side = whole and state[6] + 0, whole and state[8] + 0, state[9] or 'all'
if not whole or calls < ARGV[7] + 0 or now < lapses - 2 * DAY
  or ARGV[1] ~= identity .. ' ' .. state[1] .. ' ' .. side .. ' ' .. state[2] .. ' ' .. state[3] .. ' ' .. state[4] then
  return 'recover'
end

-- The offset holds for two days from its draw, and for the two up to `ends`. They differ only after a wrong clock.
local epochUnix, midnight, offset, ends = ARGV[3] + 0, ARGV[4] * DAY, state[4], state[5] + 0
local present = now < ends and (now < lapses or now >= ends - 2 * DAY or side == 'low') and offset or '0'
local clock = now - epochUnix + (time[1] == state[2] and 1 or 0) -- a lost history may have used the term's first second
local wrap, base = side == 'all' and 2 ^ 32 or 2 ^ 31, side == 'high' and 2 ^ 31 or 0
calls = format('%d', calls + 1)
local lines, writes = { time[1], calls, '' }, { 'calls', calls, 'latest', time[1], '', '' }
local written = now > state[7] + 0 and 4 or 2

local placed, refusal, second, shift, finished, sameShift, head
for i = 1, names do
  local record = state[9 + i] or ARGV[2] .. ' -1 0 0 0'
  local counted = placed and sub(record, 1, #placed) == placed and match(record, '^%d+$', #placed + 1)
  if not counted then -- busy names' records start alike, and lead to the same choice
    local epoch, last, lastShift
    placed, epoch, last, lastShift, counted = match(record, '^((%S+) (%-?%d+) (%d+) %d+ )(%d+)$')
    last, second, shift = (last or -1) + 0, clock, present
    if last > clock or (last == clock and lastShift ~= shift) then
      second = lastShift == (epochUnix + last < ends and offset or '0') and last or last + 1
      shift = epochUnix + second < ends and offset or '0'
    end
    refusal = (not epoch and 'record') or (epoch ~= ARGV[2] and 'epoch ' .. epoch) or (clock < 0 and 'early')
      or (second >= 2 ^ 31 and 'exhausted') or (second - second % DAY ~= midnight and format('day %d', second / DAY))
    head, finished, sameShift = format('%s %d %s 0 ', ARGV[2], second, shift), last < midnight and last, lastShift == shift
    shift = shift + 0
  end

  local key, n = KEYS[1 + i], ARGV[7 + names + i] or '1'
  local count = not refusal and redis.pcall('INCRBY', key, n)
  if type(count) == 'number' then
    local before, spelling = count - n, '%d%06d'
    counted = counted + 0
    if finished or counted == 0 or before < counted or ARGV[6] == '1' then
      local by = ledgers(now, ARGV[7 + i]).tend(key, before, counted, finished)
      before, count, spelling = before + by, count + by, by > 0 and format('raised %d ', by) .. spelling or spelling
    end
    local since = not finished and sameShift and counted or before -- Java hosts count too, and may have passed the wrap
    local low = (since + shift) % wrap - since
    if count < 2 ^ 53 and low + count < wrap then
      writes[written + 1], writes[written + 2], written = ARGV[7 + i], head .. format('%d', count), written + 2
      local units = second * 967296 + base + low + before + 1 -- doubles are exact only below 2^53, and 2^32 is 4294,967296
      lines[2 + i] = format(spelling, second * 4294 + (units - units % 1e6) / 1e6, units % 1e6)
    else
      redis.call('DECRBY', key, n)
      lines[2 + i] = count < 2 ^ 53 and 'wrap' or 'key its value is too large'
    end
  elseif count and not (find(count.err, 'WRONGTYPE') or find(count.err, 'integer') or find(count.err, 'overflow')) then
    error(count.err)
  else
    lines[2 + i] = refusal or 'key ' .. count.err
  end
end

redis.call('HSET', KEYS[1], unpack(writes, 1, written))
return table.concat(lines, '\n', 1, 2 + names)
