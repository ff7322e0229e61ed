-- Changes a sequence's limits.
--
-- ARGV   after those of sequence.lua:
--        rate, max   each is '' for no change
--
-- include server format primary int64 ceiling sequence

local rate, max = ARGV[7], ARGV[8]

local sequence = loadSequence()
checkNotRetired(sequence)
checkExists(sequence)
setMax(sequence, max)
catchUp(sequence) -- under the rate that held while anything was lost
setRate(sequence, rate)
revise(sequence)
return saveSequence(sequence)
