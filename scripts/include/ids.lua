-- An ID is (second - epoch) * 2^32 + low. Its low bits are the day's count plus the term's offset.

local MOST_AT_ONCE = 2 ^ 27

-- Returns the low bits of the count `last`, or nil if they have run out since the count `before`.
local function lowBits(term, before, last)
  local base, span, offset = 0, 2 ^ 32, term.offset
  -- guard half: see rule 4 in term.lua.
  if term.side == 'low' or term.side == 'high' then
    span, offset = 2 ^ 31, math.floor(offset / 2)
    -- guard high-half: the same.
    base = term.side == 'high' and 2 ^ 31 or 0
  end
  local low = (before + offset) % span + last - before
  -- guard wrap: they would spill into the second, or start again from zero within it.
  if low >= span then
    return nil
  end
  return base + low
end

-- Returns seconds * 2^32 + low as text. A Lua number would round that, so work in millions.
local function compose(seconds, low)
  local units = seconds * 967296 + low -- 2^32 is 4294,967296
  local rest = units % 1e6
  return string.format('%d%06d', seconds * 4294 + (units - rest) / 1e6, rest)
end

-- Reserves consecutive IDs of one name. Returns its line of the reply, and whether that has an ID.
local function reserve(term, day, dayKey, history, amount)
  local n = tonumber(amount)
  -- guard amount: a count must only rise.
  if not n or n < 1 or n > MOST_AT_ONCE then
    return 'arguments'
  end
  local count, before, shortfall = countUp(day, dayKey, history, amount, n)
  if not count then
    local refusal = before
    return refusal
  end

  local last = lowBits(term, before, count)
  if not last then
    term.hasWrapped = true
    -- include history
    -- guard wrap-uncounted: nobody gets these.
    addUnused(history, day.date, n)
    return 'again'
  end
  local line = compose(term.second - day.epoch, last - n + 1)
  if shortfall > 0 then
    line = string.format('%s %d', line, shortfall)
  end
  return line, true
end

-- Ends a call that has reserved IDs.
local function endIfWrapped(server, state, term)
  -- guard wrap-ends-term: low bits that start again from zero need another second.
  if term.hasWrapped then
    -- include format primary term
    startTerm(server, state, parseTerm(term.text, term.second))
  end
end
