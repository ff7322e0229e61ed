-- A sequence's values stay decimal text, because a Lua number would round them.

local HIGHEST = '9223372036854775807'
local EXACT_DIGITS = 15 -- a Lua number holds any integer of so many

local function billionsAndRest(text)
  local minusSign, digits = string.match(text, '^(%-?)(%d+)$')
  local sign = minusSign == '' and 1 or -1
  local billions = tonumber(string.sub(digits, 1, -10), 10) or 0
  return sign * billions, sign * tonumber(string.sub(digits, -9), 10)
end

-- Returns a - b: exact up to 2^53, and always of the right sign.
local function minus(a, b)
  if #a <= EXACT_DIGITS and #b <= EXACT_DIGITS then
    return tonumber(a) - tonumber(b)
  end
  local aBillions, aRest = billionsAndRest(a)
  local bBillions, bRest = billionsAndRest(b)
  return (aBillions - bBillions) * 1e9 + (aRest - bRest)
end

-- Either may be missing.
local function higher(a, b)
  if not a or (b and minus(a, b) < 0) then
    return b
  end
  return a
end

local function isInt64(text)
  if text ~= '0' and not string.find(text, '^%-?[1-9]%d*$') then
    return false
  end
  if #text < #HIGHEST then
    return true
  end
  return minus(text, HIGHEST) <= 0 and minus(text, '-' .. HIGHEST) >= -1
end
