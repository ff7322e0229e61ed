-- Gives a name another epoch. Its IDs go on increasing, so a later epoch puts the second ahead.
--
-- KEYS   the state hash; the name's history
-- ARGV   epoch, zone   as for mint.lua
-- Reply  the first line of mint.lua's
--
-- include server format primary term header days history

local state, history = KEYS[1], KEYS[2]
local epoch, zone = tonumber(ARGV[1]), tonumber(ARGV[2])

local server = readServer()
local term = enterTerm(server, state, nil, 'none')
local stored = redis.call('HMGET', state, history, 'floor')
local record, floor = stored[1], tonumber(stored[2]) or 0
local oldEpoch, oldZone, date = string.match(record, '^(%-?%d+) (%-?%d+) (%d+)$')

-- The name's last second at the latest, as the new epoch reads it.
local dayEnd = (tonumber(date) + 1) * DAY - tonumber(oldZone)
local used = math.min(term.second, dayEnd) - tonumber(oldEpoch) + epoch
-- guard epoch-keeps-order: those seconds would otherwise come again.
term.second = math.max(term.second, used)
-- guard epoch-ends-term: Buffers would go on pairing their counts with the old epoch's seconds.
term = startTerm(server, state, term)

-- guard epoch-saves-day: the tally is filed under the old record.
finishDay(state, history, record)
local newRecord = string.format('%d %d %s', epoch, zone, date)
redis.call('HSET', state, history, newRecord, 'floor', string.format('%d', math.max(floor, used)))
return header(server, term)
