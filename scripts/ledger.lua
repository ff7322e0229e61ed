-- Follows server.lua in the scripts that mint: decides how long a name's counts are kept. Keys with a
-- TTL may be evicted, so finished days are also entered in the state hash, which has none. None of this
-- runs after a Generator's first call of the day for a name.
--
-- KEYS[1], ARGV[2-5]  as for mint.lua
-- Sets     DAY; entryFor, entered, enter, retain  below
--
-- A ledger is a field that holds ' DATE=NUMBER DATE=NUMBER', with dates in days since 1970.

local DAY = 86400

-- Returns how the entry starts for a day from the epoch. East of Greenwich a date begins before UTC's does.
local function entryFor(day)
  return format(' %d=', day + (find(ARGV[2], '+', 1, true) and math.ceil or math.floor)(ARGV[3] / DAY))
end

-- Returns the number that one of a name's ledgers has for a date, or nil.
local function entered(ledger, field, entry)
  local entries = redis.call('HMGET', KEYS[1], ledger .. field)[1] or ''
  local _, last = find(entries, entry, 1, true)
  return last and tonumber(match(entries, '^%d+', last + 1) or '0')
end

-- Puts an entry in one of a name's ledgers, and drops those that have expired. `choose` picks between two for one date.
local function enter(ledger, field, entry, n, choose)
  local stored = redis.call('HMGET', KEYS[1], ledger .. field, 'kept:' .. field)
  local entries, kept, from = stored[1] or '', tonumber(stored[2]) or 0, 1
  local first, last = find(entries, entry, 1, true)
  if first then
    local was, rest = match(entries, '^(%d*)(.*)', last + 1)
    entries, n = string.sub(entries, 1, first - 1) .. rest, choose and choose(n, tonumber(was) or 0) or n
  end
  while kept > 0 and (tonumber(match(entries, '^ (%d+)=', from)) or math.huge) + 2 < (now - kept) / DAY do
    from = from + #match(entries, '^ %d+=%d*', from)
  end
  redis.call('HSET', KEYS[1], ledger .. field, string.sub(entries, from) .. entry .. format('%d', n))
end

-- Sees to a day key's TTL. A name keeps the longest retention of any host, and 0 is for ever. Hosts of
-- earlier releases note none, but show it by a key that they have minted on (`isOld`) and left without a TTL.
local function retain(key, field, isOld)
  local stored, ttl = tonumber(redis.call('HMGET', KEYS[1], 'kept:' .. field)[1]), redis.call('TTL', key)
  local kept = (stored == 0 or ARGV[5] == '0' or (not stored and isOld and ttl < 0)) and 0
    or math.max(stored or 0, ARGV[5] - ARGV[3] - (ARGV[4] + 1) * DAY)
  if kept ~= stored then
    redis.call('HSET', KEYS[1], 'kept:' .. field, format('%d', kept))
  end
  if kept == 0 and ttl >= 0 then
    redis.call('SET', key, redis.call('GET', key))
  elseif kept > 0 and now + ttl < ARGV[5] - 1 then
    redis.call('EXPIREAT', key, ARGV[5])
  end
end
