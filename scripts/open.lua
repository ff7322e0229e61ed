-- Readies a state hash that has no hash tag, so that the first ID need not wait. It uses no second.
--
-- KEYS   the state hash; a key of no other use
-- Reply  the first line of mint.lua's; and 'wait MICROSECONDS', if that is what it would say
--
-- include server format primary term header rights

local state, scratch = KEYS[1], KEYS[2]

local server = readServer()
readTerm(state) -- which refuses another format, whose hosts may have other rights
tryCommands(scratch)
local term, refusal = enterTerm(server, state)
if not refusal then
  term.calls = redis.call('HINCRBY', state, 'calls', '1')
end
return table.concat({ header(server, term), refusal }, '\n')
