-- Mints IDs: reads the clock, increments each name's day key, sets its TTL, and composes the ID.
--
-- KEYS   the state hash, icr:state; then each name's day key, icr:NAME:YYYY:MM:DD, and history,
--        icr:NAME:history. On a Cluster each NAME holds one {TAG}, and the hash is icr:{TAG}:state.
-- ARGV   epoch      the midnight that seconds count from, in Unix time
--        zone       that midnight's offset from UTC, in seconds
--        date       of the day keys, in days since 1970
--        retention  for how many seconds a day is kept after it ends, or 0 for ever
--        then how many IDs of each name, from 1
--        The rest may be left out:
--        side       for a new state hash, once a reply has asked for it
--        term, second, calls, replaced   from the first line of the caller's last reply
--        isKnown    '1' if the caller has minted all these names on this date before
-- Reply  Lines. The first is 'NOW TERM SECOND CALLS CAUSE REPLACED'. Then, if nothing was minted:
--          wait MICROSECONDS   call again after that long
--          date DATE           call again with that date's keys
--          side                call again with the value of icr:{1}:mark, or 'none' if it has none
--          early, exhausted    the clock is before the epoch, or 2^31 seconds after it
--        or else a line for each name:
--          ID [SHORTFALL]      the first of its IDs, and how far its day key was too low
--          again               call again
--          epoch EPOCH ZONE    the name has that epoch
--          key, history, damaged, arguments   its day key, history or record, or ARGV, is unusable
--
-- Why no ID repeats is at the top of include/term.lua. A line `-- include X` stands for the text of
-- include/X.lua. A comment that begins with `guard` marks a line which a test shows to be needed.
--
-- include server days second ids header

local state, names = KEYS[1], (#KEYS - 1) / 2
local epoch, zone, date, retention = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local rest = 4 + names
local side = ARGV[rest + 1] ~= '' and ARGV[rest + 1]
local seenTerm, seenSecond, seenCalls = ARGV[rest + 2], ARGV[rest + 3], ARGV[rest + 4]
local replaced, isKnown = ARGV[rest + 5], ARGV[rest + 6] == '1'

local server = readServer(replaced)
local day = newDay(server, state, epoch, zone, date, retention, not isKnown)
local term, refusal = findTerm(server, state, side, seenTerm, seenSecond, seenCalls)
refusal = refusal or advance(server, term, day)
local lines = { header(server, term), refusal }

if not refusal then
  for i = 1, names do
    local dayKey, history, amount = KEYS[2 * i], KEYS[2 * i + 1], ARGV[4 + i]
    lines[1 + i] = reserve(term, day, dayKey, history, amount)
  end
  endIfWrapped(server, state, term)
end
return table.concat(lines, '\n')
