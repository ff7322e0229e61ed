-- Reads how long some keys have to live.
--
-- KEYS   the keys
-- Reply  each one's TTL

local ttls = {}
for i, key in ipairs(KEYS) do
  ttls[i] = redis.call('TTL', key)
end
return ttls
