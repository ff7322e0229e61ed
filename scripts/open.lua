-- Readies a state hash that has no hash tag, so that the first ID need not wait. It uses no second.
--
-- KEYS   the state hash; a key of no other use
-- Reply  the first line of mint.lua's; and 'wait MICROSECONDS', if that is what it would say
--
-- include server term days ids rights

local state, scratch = KEYS[1], KEYS[2]

local server = readServer()
tryCommands(scratch)
local term, replaced = enterTerm(server, state)
local refusal = whyNotOpen(server, term)
if not refusal then
  countCall(state, term)
end
return table.concat({ describeTerm(server, term, replaced), refusal }, '\n')
