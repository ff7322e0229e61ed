-- Makes a sequence refuse every host, once it is past all that it may have given.
--
-- ARGV   after those of sequence.lua:
--        move   its id, to note that the other side has gone past the sequence; or '' until then
--
-- include server format primary int64 ceiling sequence

local move = ARGV[7]

local sequence = loadSequence()
checkExists(sequence)
-- guard retire-skips: the other side goes on from the value in this reply.
if not sequence.retired then
  catchUp(sequence)
end
sequence.retired = '1'
if move ~= '' then
  sequence.move = move
end
revise(sequence)
return saveSequence(sequence)
