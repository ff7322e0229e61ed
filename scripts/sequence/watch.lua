-- Tells a host whether any of the sequences that it serves has changed. It writes nothing.
--
-- KEYS   the sequences' hashes
-- ARGV   replaced   as for sequence.lua
-- Reply  Lines: the server's time; then each one's revision and highest value, or two empty lines.
--
-- include server

local shunned = ARGV[1]

local server = readServer(shunned)
local lines = { string.format('%.6f', server.now + server.micros / 1e6) }
for i, key in ipairs(KEYS) do
  local stored = redis.pcall('HMGET', key, 'format', 'revision', 'highest')
  if stored[1] == FORMAT then
    lines[2 * i], lines[2 * i + 1] = stored[2] or '0', stored[3] or ''
  else
    lines[2 * i], lines[2 * i + 1] = '', ''
  end
end
return table.concat(lines, '\n')
