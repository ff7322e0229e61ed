-- Has a sequence go on after the highest value in use, on the operator's word. That takes the place
-- of any skip that is due. Hosts drop the values that they hold.
--
-- ARGV   after those of sequence.lua:
--        after       the highest value in use
--        rate, max   each is '' for no change
--
-- include server format primary int64 ceiling sequence

local after, rate, max = ARGV[7], ARGV[8], ARGV[9]

local sequence = loadSequence(rate)
checkNotRetired(sequence)
checkNotBare(sequence)
-- guard restore-ends-share: the operator has looked up what the lost side of the move gave.
if sequence.move == 'abandoned' and max ~= '' then
  sequence.move = nil
end
setMax(sequence, max)

local wasLost = sequence.loss or not sequence.counter
sequence.loss = nil
raiseTo(sequence, after)
catchUp(sequence)
local held = MOST_ROOM * sequence.rate
-- guard restore-skips: hosts that are cut off still serve what they hold.
if wasLost and held < minus(sequence.max, sequence.highest) then
  -- guard restore-announced: this skip may pass the ceiling. See rule 4 in ceiling.lua.
  announceRaise(sequence, 0)
  skipBy(sequence, held, 0)
end
setRate(sequence, rate)

-- guard restored: see the top.
sequence.restored = riseFrom(sequence, sequence.restored)
revise(sequence)
return saveSequence(sequence)
