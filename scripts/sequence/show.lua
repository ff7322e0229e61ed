-- Reads a sequence, and writes nothing. The skip in the reply is the one that is due or, if none
-- is, the one that a restart would cost now.
--
-- include server format primary int64 ceiling sequence

local sequence = loadSequence()
checkExists(sequence)
if sequence.loss then
  sequence.skip = skipFor(sequence, sequence.byHash, sequence.byCaller)
else
  sequence.skip = skipFor(sequence, sequence.stored, nil)
end
return describeSequence(sequence)
