-- Has a hash come from another primary? It notes the server that last wrote it, in three fields:
--   server    that server's identity
--   process   its run_id, if it has one
--   replaced  the identity of the primary before it
--
-- Errors  NOIDENTITY

local function readProcess()
  local about = redis.pcall('INFO', 'server')
  return type(about) == 'string' and string.match(about, 'run_id:(%x+)') or ''
end

-- Takes the `server` field of a hash. Returns whether the hash has come from another primary.
local function isNewPrimary(server, key, writer)
  if writer == server.identity then
    return false
  end

  if server.info.err then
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

-- Returns the identity of the primary that this one has taken over from.
local function predecessor(server, writer)
  -- guard predecessor: its replid may have changed since it last wrote the hash.
  local replid = not server.info.err and string.match(server.info, 'master_replid2:(0*[1-9a-f]%x*)')
  return replid or writer
end

-- Notes in a hash that this server writes it.
local function sign(server, key, replaced)
  redis.call('HSET', key, 'format', FORMAT, 'replaced', replaced or '-')
  redis.call('HSET', key, 'server', server.identity, 'process', readProcess())
end
