-- Serves one caller's Buffers: confirms what they hold, reserves more, and counts what they used.
--
-- KEYS   the state hash; the receipt; each reservation's day key and history; the report's
--        histories
-- ARGV   epoch, zone, date, retention, side, term, second, calls, replaced   as for mint.lua
--        serial, answered   of this call, and of the last that was answered: see receipt.lua
--        life               of the receipt, in seconds
--        reservations       how many there are
--        then how many IDs for each; then the report
-- Reply  as for mint.lua; or 'receipt', if that is lost. Unless the reply has a line for each
--        reservation, the receipt and the report are untouched.
--
-- include server days second ids header history receipt

local state, receipt = KEYS[1], KEYS[2]
local epoch, zone, date, retention = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local side = ARGV[5] ~= '' and ARGV[5]
local seenTerm, seenSecond, seenCalls, replaced = ARGV[6], ARGV[7], ARGV[8], ARGV[9]
local serial, answered, life, reservations = ARGV[10], ARGV[11], ARGV[12], tonumber(ARGV[13])

local server = readServer(replaced)
local isLost, isReportNew = checkReceipt(receipt, answered)
if isLost then
  return 'receipt'
end
local day = newDay(server, state, epoch, zone, date, retention, true)
local term, refusal = findTerm(server, state, side, seenTerm, seenSecond, seenCalls)
refusal = refusal or advance(server, term, day)
local lines = { header(server, term), refusal }

if not refusal then
  for i = 1, reservations do
    local dayKey, history, amount = KEYS[2 * i + 1], KEYS[2 * i + 2], ARGV[13 + i]
    local line, isReserved = reserve(term, day, dayKey, history, amount)
    -- guard held-is-unused: an ID counts once it is reported.
    if isReserved then
      addUnused(history, day.date, tonumber(amount))
    end
    lines[1 + i] = line
  end
  endIfWrapped(server, state, term)
  if isReportNew then
    countUse(3 + 2 * reservations, 14 + reservations)
  end
  saveReceipt(receipt, serial, life)
end
return table.concat(lines, '\n')
