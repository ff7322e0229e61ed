-- Creates a sequence.
--
-- ARGV   after those of sequence.lua:
--        after       the value before its first
--        rate, max   its limits, or '' for the defaults
--        nonce       by which another try knows this one's work
--
-- include server format primary int64 ceiling sequence

local after, rate, max, nonce = ARGV[7], ARGV[8], ARGV[9], ARGV[10]

local sequence = loadSequence(rate)
checkNotRetired(sequence)
-- guard create-again: the reply to an earlier try was lost.
local isOwnWork = sequence.nonce == nonce
-- guard exists: it would start again.
if sequence.counter and not isOwnWork then
  refuse('exists', sequence.counter)
end
-- guard behind: the same, where only the counter is gone.
if not isOwnWork and sequence.highest and minus(after, sequence.highest) < 0 then
  refuse('behind', sequence.highest)
end

sequence.nonce = nonce
raiseTo(sequence, after)
setMax(sequence, max)
catchUp(sequence)
setRate(sequence, rate)
revise(sequence)
return saveSequence(sequence)
