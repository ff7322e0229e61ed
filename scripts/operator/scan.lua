-- Takes one step of a SCAN. As a script with a key, it reaches a chosen server through any client
-- or proxy.
--
-- KEYS   any key of that server; it is not touched
-- ARGV   cursor, pattern
-- Reply  the server's identity, the next cursor, the keys
--
-- include server

local cursor, pattern = ARGV[1], ARGV[2]

local server = readServer()
local page = redis.call('SCAN', cursor, 'MATCH', pattern, 'COUNT', '1000')
return { server.identity, page[1], page[2] }
