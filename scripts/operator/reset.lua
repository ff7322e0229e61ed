-- Takes a state hash's second back to the clock, with a term that outranks what hosts remember.
-- The seconds that it gives up are used again later, under that term's offset and higher counts.
--
-- KEYS   the state hash. Its field `floor` is a second that no reset may go back to.
-- Reply  the first line of mint.lua's
--
-- include server format primary term header

local state = KEYS[1]

local server = readServer()
local term = enterTerm(server, state, nil, 'none')
term.resets = term.resets + 1
-- guard floor: the seconds up to it were used under another epoch.
term.second = tonumber(redis.call('HMGET', state, 'floor')[1]) or 0
return header(server, startTerm(server, state, term))
