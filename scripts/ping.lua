-- Fails wherever minting would, and leaves nothing behind.
--
-- KEYS   a state hash; a key of no other use; the key with the side for new state hashes
-- Reply  'NOW IDENTITY'
--
-- include server format primary term rights

local state, scratch, sideKey = KEYS[1], KEYS[2], KEYS[3]

local server = readServer()
local term, writer = readTerm(state)
-- guard ping-side: a new hash would be refused too.
checkSide(term and term.side or redis.call('GET', sideKey) or 'none')
isNewPrimary(server, state, writer) -- which refuses a server that cannot tell
tryCommands(scratch)
return string.format('%d %s', server.now, server.identity)
