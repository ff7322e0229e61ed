-- Ends a sequence's part in a move whose other side is lost. It stays within what that side cannot
-- have given, until it is restored.
--
-- include server format primary int64 ceiling sequence

local sequence = loadSequence()
checkExists(sequence)
sequence.move = 'abandoned'
-- guard abandon-retired: the other side may have gone on from its very last value.
if sequence.retired then
  sequence.max, sequence.chosenMax = sequence.highest, sequence.highest
end
sequence.retired = nil
catchUp(sequence)
revise(sequence)
return saveSequence(sequence)
