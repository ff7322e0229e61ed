-- Which server is this, what time is it there, and is it safe to write on?
--
-- A hash notes the server that last wrote it, in three fields:
--   server    that server's identity: a word that changes whenever the data may have forked
--   process   its run_id, if it has one
--   replaced  the identity of the primary before it
--
-- Errors  FORMAT, NOIDENTITY, NOINFO, NOTIME, READONLY, REPLACED

local FORMAT = '2'

local function checkFormat(key, format)
  -- guard format: only the code that knows a format may read or write it.
  if format and format ~= FORMAT then
    error('FORMAT ' .. key .. ' has format ' .. format .. '.')
  end
end

-- Without INFO, a process is known by the address at which it keeps a function.
local function identityWithoutInfo(cause)
  -- guard info-denied: INFO is the surer way, so an ACL may not take it away.
  if string.find(cause, "can't run this command") or string.find(cause, 'ACL failure') then
    error('NOINFO ' .. cause)
  end
  local identity = 'miniredis' -- which has no failover to notice
  -- guard address: any real server can restart.
  if not string.find(cause, 'section (replication) is not supported', 1, true) then
    identity = string.match(tostring(redis.call), '%S*$')
  end
  return identity
end

-- Returns the clock and the identity. `shunned` is a primary that the caller knows was replaced.
local function readServer(shunned)
  local time = redis.pcall('TIME')
  -- guard time: no other clock will do.
  if time.err then
    error('NOTIME ' .. time.err)
  end

  local info = redis.pcall('INFO', 'replication')
  local identity
  if type(info) == 'table' then
    identity = identityWithoutInfo(info.err)
    info = nil
  else
    local _, label = string.find(info, 'master_replid:', 1, true)
    -- guard replid: a failover would go unseen.
    if not label then
      error('NOIDENTITY this server has INFO, but no master_replid')
    end
    -- guard replica: a writable replica has its primary's replid.
    if not string.find(info, 'role:master', 1, true) then
      error('READONLY this server is a replica')
    end
    identity = string.sub(info, label + 1, label + 40)
  end

  -- guard shunned: an old primary may serve on for a while, but its writes will be lost.
  if identity == shunned then
    error('REPLACED another primary has taken over from this one')
  end
  return { now = tonumber(time[1]), micros = tonumber(time[2]), identity = identity, info = info }
end

local function readProcess()
  local about = redis.pcall('INFO', 'server')
  return type(about) == 'string' and string.match(about, 'run_id:(%x+)') or ''
end

-- Takes the `server` field of a hash. Returns whether the hash has come from another primary.
local function isNewPrimary(server, key, writer)
  if writer == server.identity then
    return false
  end

  if not server.info then
    -- These are where x86-64 Linux puts the heap when it does not randomise addresses. One start
    -- in some thousands lands there by chance, but not two in a row.
    local function isFixed(address)
      return string.find(address, '^0x55555[56]%x%x%x%x%x%x$')
        or string.find(address, '^0x7ffff[67]%x%x%x%x%x%x$')
    end
    -- guard fixed-address: every start of this server would look the same.
    if isFixed(server.identity) and (not writer or isFixed(writer)) then
      error('NOIDENTITY this server has no INFO in scripts, and its addresses are not randomised')
    end
    return true
  end

  local process = readProcess()
  -- guard unknown-process: an ACL may hide the run_id.
  local isUnknown = process == ''
  -- guard restart: another process may have loaded old data.
  local isRestart = process ~= redis.call('HMGET', key, 'process')[1]
  -- guard promotion: the same process may have been a replica since.
  local isPromotion = string.find(server.info, 'master_replid2:0*[1-9a-f]') ~= nil
  -- guard backup: a backup, a first replica and an expired backlog each change only the replid.
  if not (isUnknown or isRestart or isPromotion) then
    return false
  end
  return true
end

-- Notes in a hash that this server writes it.
local function sign(server, key, replaced)
  redis.call('HSET', key, 'format', FORMAT, 'replaced', replaced or '-')
  redis.call('HSET', key, 'server', server.identity, 'process', readProcess())
end
