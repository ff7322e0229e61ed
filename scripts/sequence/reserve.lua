-- Reserves values of a sequence, as many as its rate and its maximum allow.
--
-- ARGV   after those of sequence.lua:
--        wanted    how many, from 0
--        isSpare   '1' if the caller already holds a minute of its demand
--
-- include server format primary int64 ceiling sequence use

local wanted, isSpare = tonumber(ARGV[7]), ARGV[8] == '1'

local sequence = loadSequence()
checkNotRetired(sequence)
checkExists(sequence)
catchUp(sequence)

-- guard maximum: it is also the end of a move's share.
local n = math.min(wanted, math.max(minus(sequence.max, sequence.highest), 0))
local available = free(sequence, isSpare)
-- guard rate: see rule 1 in ceiling.lua.
if available < n then
  -- Give at least 10 ms of the rate at a time, so that callers do not spin.
  n = available >= sequence.rate / 100 and available or 0
end

local after = sequence.highest
take(sequence, n)
-- guard room-is-spent: or the ceiling would rise with each reservation.
sequence.room = sequence.room - n
-- guard allowance-is-spent: the same, for the ceiling from before a raise.
sequence.allowance = math.max(sequence.allowance - n, 0)
-- guard reserve-notes-use: see use.lua.
noteUse(sequence.server, KEYS[2], sequence.fields.used)
return saveSequence(sequence, after)
