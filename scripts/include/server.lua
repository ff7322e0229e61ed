-- What time is it on this server, is it safe to write on, and what is its identity? That is a word
-- which changes whenever the data may have forked.
--
-- Errors  NOIDENTITY, NOINFO, NOTIME, READONLY, REPLACED

local FORMAT = '2'

-- Returns the clock and the identity. `replaced` is a primary that the caller knows to be so.
local function readServer(replaced)
  local time = redis.pcall('TIME')
  if time.err then
    error('NOTIME ' .. time.err)
  end

  local info = redis.pcall('INFO', 'replication')
  local identity
  if not info.err then
    local _, label = info:find('master_replid:', 1, true)
    -- guard replid: a failover would go unseen.
    if not label then
      error('NOIDENTITY this server has INFO, but no master_replid')
    end
    -- guard replica: a writable replica has its primary's replid.
    if not info:find('role:master', 1, true) then
      error('READONLY this server is a replica')
    end
    identity = info:sub(label + 1, label + 40)
    -- guard constant-replid: Garnet's is the same after a restore.
    if identity == '0000000000000000000000000000000000000000' then
      error('NOIDENTITY this server has a master_replid of zeros')
    end
  -- guard info-denied: INFO is the surer way, so an ACL may not take it away.
  elseif info.err:find("can't run this command") or info.err:find('ACL failure') then
    error('NOINFO ' .. info.err)
  elseif info.err:find('section (replication) is not supported', 1, true) then
    identity = 'miniredis' -- which has no failover to notice
  else
    -- guard address: without INFO, a process is known by where it keeps a function.
    identity = tostring(redis.call):match('%S*$')
  end

  -- guard shunned: an old primary may serve on for a while, but its writes will be lost.
  if identity == replaced then
    error('REPLACED another primary has taken over from this one')
  end
  return { now = tonumber(time[1]), micros = time[2], identity = identity, info = info }
end
