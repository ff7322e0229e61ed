-- Tells a host whether any of the sequences that it serves has changed.
--
-- KEYS   the sequences' hashes; then their counters
-- ARGV   replaced   as for sequence.lua
-- Reply  Lines: the server's time; then each one's revision and counter. A line is empty where only
--        a call of reserve.lua can tell.
--
-- include server use

local replaced, sequences = ARGV[1], math.floor(#KEYS / 2)
local spread = table.unpack or unpack

local server = readServer(replaced)
local counters = redis.call('MGET', spread(KEYS, sequences + 1))
local lines = { string.format('%.6f', server.now + server.micros / 1e6) }
for i = 1, sequences do
  local stored = redis.pcall('HMGET', KEYS[i], 'format', 'server', 'revision')
  -- guard watch-format: its fields may mean something else.
  local isOtherFormat = stored[1] ~= FORMAT
  -- guard watch-server: a skip may be due, and a Java host would not make it.
  local isOtherServer = stored[2] ~= server.identity

  local revision = stored[3] or '0'
  if isOtherFormat or isOtherServer then
    revision = ''
  -- guard watch-notes-use: a host may go long without a refill. One note is enough to show it.
  elseif i == 1 then
    noteUse(server, KEYS[i], redis.call('HMGET', KEYS[i], 'used')[1])
  end
  lines[2 * i] = revision
  lines[2 * i + 1] = string.match(counters[i] or '', '^%-?%d+$') or ''
end
return table.concat(lines, '\n')
