-- Reserves IDs that a Buffer will hold, and keeps its receipt for the day. Runs after
-- ledger.lua and server.lua, with mint.lua as the function mint(KEYS).
--
-- KEYS     1, 2 as for mint.lua with one name   3 the receipt   4 the name's hash of unused IDs for the year
-- ARGV     1-9 as for mint.lua; 0 IDs only asks for the present second, and '' settles the receipt for good
--          10 this call's serial   11 that of the last one answered   12 how many of the day's IDs were handed out
--          13 the day's field in KEYS[4]   14 'RESERVED USED' as of the last call answered, in case the receipt was evicted
-- Reply    'recover'; or 'settled'; or mint.lua's lines, then the day's count and the receipt's FROM
--
-- A receipt is 'SERIAL FROM RESERVED USED'. It is written with the reservation, so it is lost with it.
-- FROM is the first call since which none has been lost: only blocks from then on may get a new second.
-- It holds totals, so a call that runs twice or late changes no count.

local LIFE = 2 * 86400
local serial, from, reserved, used = match(redis.call('GET', KEYS[3]) or '0 0 ' .. ARGV[14], '^(%d+) (%d+) (%d+) (%d+)$')
local unused, settling, reply = reserved - used, ARGV[9] == '', 'settled'
if serial + 0 < ARGV[11] + 0 then
  from = ARGV[10]
end
if serial + 0 < ARGV[10] + 0 then
  serial, used = ARGV[10], math.min(ARGV[12] + 0, reserved + 0)
end

-- Read first, so that a key of another type stops the call before it reserves.
local total = tonumber(redis.call('HMGET', KEYS[4], ARGV[13])[1])
if settling then
  redis.call('EXPIREAT', KEYS[3], '1')
else
  reply = mint({ KEYS[1], KEYS[2] })
  if not find(reply, '\n.*\n%d') and not find(reply, '\nraised') then
    return reply == 'recover' and reply or reply .. '\n0\n0'
  end
  reply, reserved = format('%s\n%s\n%s', reply, redis.call('GET', KEYS[2]), from), reserved + ARGV[9]
  redis.call('SET', KEYS[3], format('%s %s %d %d', serial, from, reserved, used), 'EX', LIFE)
end

if reserved - used == unused then
  return reply
end

-- The state hash has a copy of each total: the latest day's apart from the ledger, since it changes every second.
local ledger = ledgers(now, ARGV[8])
local entry, latest = ledger.entry(ARGV[4]), redis.call('HMGET', KEYS[1], 'held:' .. ARGV[8])[1] or ''
total = total or match(latest, entry .. '(%d+)') or ledger.entered('unused:', entry)
total = math.max(total + reserved - used - unused, 0)
local latestEntry, latestTotal = match(latest, '^( %d+=)(%d+)$')
if latestEntry and latestEntry > entry then
  ledger.enter('unused:', entry, total)
else
  if latestEntry and latestEntry < entry then
    ledger.enter('unused:', latestEntry, latestTotal + 0)
  end
  redis.call('HSET', KEYS[1], 'held:' .. ARGV[8], entry .. format('%d', total))
end

-- The hash outlives each day key whose count it corrects.
local ttl = redis.call('TTL', KEYS[4])
redis.call('HSET', KEYS[4], ARGV[13], format('%d', total))
if ARGV[5] ~= '0' and ttl ~= -1 and now + ttl < ARGV[5] - 1 and redis.call('TTL', KEYS[2]) ~= -1 then
  redis.call('EXPIREAT', KEYS[4], ARGV[5])
end
return reply
