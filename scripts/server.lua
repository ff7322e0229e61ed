-- Opens mint.lua and sequence.lua: reads the server's clock and identity, and
-- refuses to go on where writing would be unsafe.
--
-- ARGV[1]  the server that last answered this caller, or ''
-- ARGV[2]  a server that the caller knows was replaced, or ''
--
-- Sets     now, micros  the server's clock, in Unix time
--          server       its master_replid; '' where scripts have no INFO
--          news         '' if that is ARGV[1], else 'SERVER PREDECESSOR'
-- Errors   NOTIME, NOINFO, READONLY, REPLACED

local find, format, match, sub = string.find, string.format, string.match, string.sub

local time = redis.pcall('TIME')
if time.err then
  return redis.error_reply('NOTIME ' .. time.err)
end
local now, micros = tonumber(time[1]), tonumber(time[2])

local info = redis.pcall('INFO', 'replication')
if type(info) == 'table' then
  if find(info.err, "can't run this command", 1, true) or find(info.err, 'ACL failure', 1, true) then
    return redis.error_reply('NOINFO ' .. info.err)
  end
  info = ''
end

local function replid(label)
  local _, at = find(info, label, 1, true)
  return at and sub(info, at + 1, at + 40) or ''
end

local server, news = replid('master_replid:'), ''
if server ~= '' then
  -- A writable replica shares its primary's replid, so it would go unnoticed.
  if not find(info, 'role:master', 1, true) then
    return redis.error_reply('READONLY this server is a replica')
  end
  if server == ARGV[2] then
    return redis.error_reply('REPLACED another primary has taken over from this one')
  end
  if server ~= ARGV[1] then
    news = server .. ' ' .. replid('master_replid2:')
  end
end
