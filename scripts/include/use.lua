-- Notes in a sequence's hash that a host uses it, so that a move does not retire it by mistake.
-- `noted` is the field as it stands.
local function noteUse(server, key, noted)
  if math.abs(server.now - (tonumber(noted) or 0)) >= 10 then
    redis.pcall('HSET', key, 'used', string.format('%d', server.now)) -- Redis may be out of memory
  end
end
