-- Opens the scripts that mint, and keeps a name's days. Keys with a TTL may be evicted, so finished days
-- are also entered in ledgers in the state hash, which has none. A ledger is a field that holds
-- ' DATE=NUMBER DATE=NUMBER', with dates in days since 1970.
--
-- KEYS[1], ARGV[2-5]  as for mint.lua
-- Sets     ledgers(now, field)  which returns the functions below, for one name. A usual mint never calls it.

local function ledgers(now, field)
  local DAY, format, match, of = 86400, string.format, string.match, {}

  local function read(kind)
    return redis.call('HMGET', KEYS[1], kind .. field)[1] or ''
  end

  -- Returns how the entry starts for a day from the epoch. East of Greenwich a date begins before UTC's does.
  function of.entry(day)
    return format(' %d=', day + (string.find(ARGV[2], '+', 1, true) and math.ceil or math.floor)(ARGV[3] / DAY))
  end

  -- Returns the number that a ledger has for a date, or 0; and the ledger without it.
  function of.entered(kind, entry)
    local entries = read(kind)
    local first, last = string.find(entries, entry, 1, true)
    if not first then
      return 0, entries
    end
    local digits = match(entries, '^%d*', last + 1)
    return tonumber('0' .. digits), string.sub(entries, 1, first - 1) .. string.sub(entries, last + #digits + 1)
  end

  -- Puts an entry in a ledger, and drops those that have expired. `choose` picks between two for one date.
  function of.enter(kind, entry, n, choose)
    local kept, from, was, entries = tonumber(read('kept:')) or 0, 1, of.entered(kind, entry)
    while kept > 0 and (tonumber(match(entries, '^ (%d+)=', from) or '') or math.huge) + 2 < (now - kept) / DAY do
      from = from + #match(entries, '^ %d+=%d*', from)
    end
    redis.call('HSET', KEYS[1], kind .. field, string.sub(entries, from) .. entry .. format('%d', choose and choose(n, was) or n))
  end

  -- Sees to a day key's TTL. A name keeps the longest retention of any host, and 0 is for ever. Hosts of
  -- earlier releases note none, but show it by a key that they have minted on (`isOld`) and left without a TTL.
  local function retain(key, isOld)
    local stored, ttl = tonumber(read('kept:')), redis.call('TTL', key)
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

  -- Takes a day key, what it held `before` this call, and the record's count, with its second if that day has `finished`.
  -- Raises the key to all that is known of its day, and returns by how much.
  function of.tend(key, before, counted, finished)
    if finished and counted > 0 then
      of.enter('days:', of.entry(math.floor(finished / DAY)), counted, math.max)
    end
    local least = finished and 0 or counted
    local isOld = least > 0 and before >= least
    if not isOld then -- after a reset or a move, the ledger knows more than the record
      least = math.max(least, (of.entered('days:', of.entry(ARGV[4]))))
    end
    if before < least then
      redis.call('INCRBY', key, format('%d', least - before))
    end
    retain(key, isOld)
    return math.max(least - before, 0)
  end

  return of
end
