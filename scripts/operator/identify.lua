-- Says which server holds a key.
--
-- KEYS   the key; it is not touched
-- Reply  'NOW IDENTITY'
--
-- include server

local server = readServer()
return string.format('%d %s', server.now, server.identity)
