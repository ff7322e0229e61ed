-- On a move's new side, passes over a share of values, which only the old side may then give. It
-- creates the sequence if need be.
--
-- ARGV   after those of sequence.lua:
--        move        its id
--        known       the `aside` field as the caller last saw it
--        least       the share starts above this
--        size        of the share
--        rate, max   for a sequence that is created
--
-- include server format primary int64 ceiling sequence

local move, known, least, size = ARGV[7], ARGV[8], ARGV[9], tonumber(ARGV[10])
local rate, max = ARGV[11], ARGV[12]

local sequence = loadSequence(rate)
checkNotRetired(sequence)
checkNotBare(sequence)
if sequence.isMissing then
  raiseTo(sequence, least)
  setMax(sequence, max)
end
-- guard aside-stores-max: or a host from the old side would bring the end of the share as one.
sequence.chosenMax = sequence.max
catchUp(sequence)
-- guard aside-once: an earlier try, or another operator, has done it.
if (sequence.aside or '') ~= known then
  return saveSequence(sequence)
end

raiseTo(sequence, least)
local bottom = sequence.highest
-- guard aside-fits: the old side would pass the maximum.
if size > minus(sequence.max, bottom) then
  refuse('over', bottom)
end
-- guard aside-announced: see rule 4 in ceiling.lua.
announceRaise(sequence, 0)
take(sequence, size)
sequence.aside = table.concat({ move, bottom, sequence.highest }, ' ')
revise(sequence)
return saveSequence(sequence)
