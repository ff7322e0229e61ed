-- Counts what a caller's Buffers have used, where they will mint no more: at Close, or on a server
-- that is retired.
--
-- KEYS   the state hash; the receipt; the report's histories
-- ARGV   serial, answered, life   as for hold.lua; then the report
-- Reply  'counted'; or 'receipt', if that is lost
--
-- include server format history receipt

local state, receipt = KEYS[1], KEYS[2]
local serial, answered, life = ARGV[1], ARGV[2], ARGV[3]

-- guard report-format: this script enters no term, which would check it.
checkFormat(state, redis.call('HMGET', state, 'format')[1])
local isLost, isReportNew = checkReceipt(receipt, answered)
if isLost then
  return 'receipt'
end
if isReportNew then
  countUse(3, 4)
end
saveReceipt(receipt, serial, life)
return 'counted'
