-- A Buffer holds counts, which it may pair with any later second of the same term and day. That is
-- safe only while Redis still has them as reserved, and a receipt proves so.
--
-- A receipt is a key that holds the serial of one caller's last call. It is written together with
-- that call's reservations, so a crash or a failover loses both or neither. The caller has one call
-- in the air at a time, and says which was the last to be `answered`. A receipt that is
--   lower   shows that Redis has lost a call. Nothing is written, and the caller starts another.
--   equal   is as it should be.
--   higher  shows that an earlier try got through. Each try has the same report, which counts once.

-- Returns whether the receipt is lost, and whether the call's report is new.
local function checkReceipt(receipt, answered)
  local stored = tonumber(redis.call('GET', receipt)) or 0
  -- guard receipt: others may have been given the counts that the caller holds.
  local isLost = stored < tonumber(answered)
  -- guard report-once: the reply to an earlier try was lost.
  local isRepeat = stored > tonumber(answered)
  return isLost, not isRepeat
end

local function saveReceipt(receipt, serial, life)
  local stored = tonumber(redis.call('GET', receipt)) or 0
  -- guard receipt-never-falls: a call that was given up may still arrive, late.
  if stored > tonumber(serial) then
    return
  end
  redis.call('SET', receipt, serial, 'EX', life)
end

-- Takes in a report: from KEYS[key] on, histories; from ARGV[arg] on, for each a date and how many
-- more of its IDs were handed out.
local function countUse(key, arg)
  for i = 0, #KEYS - key do
    local history, date, used = KEYS[key + i], ARGV[arg + 2 * i], ARGV[arg + 2 * i + 1]
    addUnused(history, tonumber(date), -tonumber(used))
  end
end
