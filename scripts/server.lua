-- Opens mint.lua and sequence.lua: reads the server's clock and identity, and
-- refuses to go on where writing would be unsafe.
--
-- ARGV[1]  the server that last answered this caller, or ''
-- ARGV[2]  a server that the caller knows was replaced, or ''
--
-- Sets     time, now  the reply to TIME, and its second as a number
--          info       the reply to INFO replication
--          server     the master_replid; '' where scripts have no INFO
--          news       '' if that is ARGV[1], else 'SERVER PREDECESSOR'
-- Errors   NOTIME, NOINFO, READONLY, REPLACED

local find, format, match, sub = string.find, string.format, string.match, string.sub

local time = redis.pcall('TIME')
if time.err then
  return redis.error_reply('NOTIME ' .. time.err)
end
local now = time[1] + 0

local info = redis.pcall('INFO', 'replication')
if info.err then
  if find(info.err, "can't run this command") or find(info.err, 'ACL failure') then
    return redis.error_reply('NOINFO ' .. info.err)
  end
  info = ''
end

local server, news = '', ''
local _, label = find(info, 'master_replid:', 1, true)
if label then
  server = sub(info, label + 1, label + 40)
  -- A writable replica shares its primary's replid, so it would go unnoticed.
  if not find(info, 'role:master', 1, true) then
    return redis.error_reply('READONLY this server is a replica')
  end
  if server == ARGV[2] then
    return redis.error_reply('REPLACED another primary has taken over from this one')
  end
  if server ~= ARGV[1] then
    news = server .. ' ' .. (match(info, 'master_replid2:(%x+)') or '')
  end
end
