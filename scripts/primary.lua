-- Follows server.lua in the scripts that judge a server: refuses one on which
-- writing would be unsafe, and tells a new primary from a harmless new replid.
--
-- ARGV[1]  the identity of a server that the caller knows was replaced, or ''
--
-- Sets     predecessor  the identity of the primary that this one took over from, or ''
--          read, locate, refuseRetired, FORMAT, ARRIVING  below
-- Errors   FORMAT, NOINFO, NOIDENTITY, READONLY, REPLACED, RETIRED

if info.err then
  if find(info.err, "can't run this command") or find(info.err, 'ACL failure') then
    return redis.error_reply('NOINFO ' .. info.err)
  end
elseif find(info, 'role:slave', 1, true) then
  return redis.error_reply('READONLY this server is a replica')
elseif not replid then
  return redis.error_reply('NOIDENTITY this server has INFO, but no master_replid')
end
if identity == ARGV[1] then
  return redis.error_reply('REPLACED another primary has taken over from this one')
end
local predecessor = replid and match(info, 'master_replid2:(0*[1-9a-f]%x*)') or ''

-- Releases that know nothing of moves refuse any format but the first, and so keep off both of the others.
local FORMAT, ARRIVING, RETIRED = '1', '1+move', 'retired by redisid move'

local function refuseRetired(mark)
  if mark == RETIRED then
    error('RETIRED')
  end
end

-- Returns fields of a state hash by name, with `format`, `server` and `home`. One that is missing or empty is false.
local function read(key, ...)
  local fields, stored = { 'format', 'server', 'home', ... }, {}
  for i, value in ipairs(redis.call('HMGET', key, unpack(fields))) do
    stored[fields[i]] = value ~= '' and value
  end
  refuseRetired(stored.format)
  if stored.format and stored.format ~= FORMAT and stored.format ~= ARRIVING then
    error('FORMAT ' .. key .. ' has format ' .. stored.format)
  end
  return stored
end

-- Where x86-64 Linux puts the heap when it does not randomise addresses.
local function isFixed(address)
  return find(address, '^0x55555[56]%x%x%x%x%x%x$') or find(address, '^0x7ffff[67]%x%x%x%x%x%x$')
end

-- Takes what `read` returned. Returns the hash's home from now on, and whether it has come
-- from another primary. A home is 'IDENTITY RUN_ID' or, without INFO, 'IDENTITY PREDECESSOR'.
local function locate(stored)
  local was, detail = match(stored.home or '', '^(%S+) (%S*)$')
  if not replid then
    predecessor = was == identity and detail or was or ''
    -- One start in some thousands lands at such an address by chance.
    if isFixed(identity) and (predecessor == '' or isFixed(predecessor)) then
      error('NOIDENTITY this server has no INFO in scripts, and its addresses are not randomised')
    end
    return identity .. ' ' .. predecessor, was ~= identity
  elseif was == identity then
    return stored.home, false
  end
  local about = redis.pcall('INFO', 'server')
  local runID = not about.err and match(about, 'run_id:(%x+)') or ''
  -- A backup, a first replica and an expired backlog each change the replid of a running primary.
  local harmless = runID ~= '' and runID == detail and predecessor == ''
  return identity .. ' ' .. runID, not (harmless or (not was and stored.server == identity))
end
