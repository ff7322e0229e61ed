-- Gives a state hash its side in a move, from a second after those that the other side has used.
--
-- KEYS   the state hash
-- ARGV   side    see term.lua
--        used    the other side's last second
--        floor   the other side's: see reset.lua
-- Reply  the first line of mint.lua's
--
-- It keeps the hash's field `minted`: the last second of a term that it ended, and that hosts used.
--
-- include server format primary term header

local state = KEYS[1]
local side, used, floor = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local server = readServer()
local term, writer = readTerm(state)
term = term or blankTerm('none')
-- guard side-changes: a term has one side. Without a change, doing this twice changes nothing.
local isChange = term.side ~= side
-- guard side-goes-past: the bits that this side takes up were the other's in those seconds.
local isBehind = term.second <= used

if isChange or isBehind then
  local replaced = term.replaced
  if isNewPrimary(server, state, writer) and writer then
    replaced = predecessor(server, writer)
  end
  -- guard side-keeps-use: the new term has no calls to show that hosts are here.
  if term.calls > 0 then
    redis.call('HSET', state, 'minted', string.format('%d', term.second))
  end
  term.side = side
  term.second = math.max(term.second, used)
  term = startTerm(server, state, term)
  sign(server, state, replaced)
end
-- guard side-floor: a reset here must not undo a change of epoch there.
if floor > (tonumber(redis.call('HMGET', state, 'floor')[1]) or 0) then
  redis.call('HSET', state, 'floor', ARGV[3])
end
return header(server, term)
