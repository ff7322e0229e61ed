-- On the side of a move that stays, has a sequence go on after all that the other side has given.
-- It creates the sequence if need be.
--
-- ARGV   after those of sequence.lua:
--        move        its id
--        least       the other side's highest value
--        rate, max   the other side's limits
--
-- include server format primary int64 ceiling sequence

local move, least, rate, max = ARGV[7], ARGV[8], ARGV[9], ARGV[10]

local sequence = loadSequence(rate)
checkNotRetired(sequence)
checkNotBare(sequence)
local needsMax = sequence.isMissing or sequence.move == move
if not sequence.isMissing then
  catchUp(sequence)
end

-- guard inherit: see the top.
raiseTo(sequence, least)
-- guard move-called-off: this is the side that had a share, and it gets its maximum back.
if needsMax then
  sequence.move = nil
  setMax(sequence, max)
end
revise(sequence)
return saveSequence(sequence)
