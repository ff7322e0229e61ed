-- On a move's old side, confines a sequence to a share that the new side has passed over.
--
-- ARGV   after those of sequence.lua:
--        move         its id
--        bottom, top  the share is the values after the first, up to the second
--
-- include server format primary int64 ceiling sequence

local move, bottom, top = ARGV[7], ARGV[8], ARGV[9]

local sequence = loadSequence()
checkNotRetired(sequence)
checkExists(sequence)
catchUp(sequence)
-- guard later-share-stands: another operator has got further.
if sequence.move == move and minus(sequence.max, top) >= 0 then
  return saveSequence(sequence)
end

-- guard share-floor: the values between two shares are the new side's.
raiseTo(sequence, bottom)
sequence.move = nil
setMax(sequence, top)
sequence.move = move
revise(sequence)
return saveSequence(sequence)
