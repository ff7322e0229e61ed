-- Takes one step of a SCAN. Runs after server.lua. As a script with a key, it reaches a chosen
-- server through any client or proxy.
--
-- KEYS[1]  any key of that server; it is not touched
-- ARGV     1 the cursor, or '' only to ask who this is   2 the pattern
-- Reply    identity, now, the next cursor, the keys

local page = ARGV[1] == '' and { '0', {} } or redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', '1000')
return { identity, format('%d', now), page[1], page[2] }
