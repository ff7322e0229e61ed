-- What every script on one sequence shares: its keys, its first arguments and its reply.
--
-- KEYS   the counter, which is the highest value reserved; the sequence's hash
-- ARGV   replaced, memory   from the caller's last reply, or ''
--        age         of that memory, in seconds
--        notice      see rule 4 in ceiling.lua
--        trusted     the server's time until which no raise can have outdated the memory, or ''
--        mayAdopt    '1' once the caller has looked for the hash as other topologies spell it
--        then the script's own
-- Reply  Lines: see describeSequence.
-- Errors REFUSED and a word, with a value for some: see each call of `refuse`
--
-- Fields of the hash, beside those of primary.lua. Times are the server's.
--   highest, room, at   the highest value reserved, the room above it, and as of when
--   rate, max           its limits. A default is not stored, so it outranks none that a host knows.
--   skipped             when it last skipped
--   raised, allowance   when it was last raised, and what it may still give until that is heard
--   restored, revision  numbers that rise with each restore, and with each change by an operator
--   used                when a host last used it, to within a few seconds: see use.lua
--   nonce               of the call that created it
--   move                the move that has made `max` the end of its share, or 'abandoned'
--   aside               'MOVE BOTTOM TOP', the share that it passed over for a move's other side
--   retired             '1' once a move has taken it away

local function refuse(word, value)
  error('REFUSED ' .. word .. ' ' .. (value or '0') .. '.')
end

local function readCounter(key)
  local counter = redis.call('GET', key)
  -- guard counter-is-integer: it may be another program's key.
  if counter and not isInt64(counter) then
    refuse('counter')
  end
  return counter or nil
end

-- Returns a hash's fields by name. One that is empty counts as missing.
local function readFields(key)
  local list, fields = redis.call('HGETALL', key), {}
  for i = 1, #list, 2 do
    fields[list[i]] = list[i + 1] ~= '' and list[i + 1] or nil
  end
  -- guard sequence-format: its fields may mean something else.
  checkFormat(key, fields.format)
  return fields
end

-- A memory is 'HIGHEST ROOM RATE MAX RESTORED', with '-' for a default. Returns its ceiling.
local function parseMemory(memory, age)
  local highest, room, rate, max, restored = string.match(memory, '^(%S+) (%S+) (%S+) (%S+) (%d+)$')
  if not highest then
    return nil
  end
  return {
    highest = highest,
    room = tonumber(room),
    rate = tonumber(rate) or DEFAULT_RATE,
    age = tonumber(age),
    chosenRate = rate ~= '-' and rate or nil,
    chosenMax = max ~= '-' and max or nil,
    restored = restored,
  }
end

-- Takes the limits from the hash, or else from the caller. `rate` is for a sequence new to both.
local function chooseLimits(sequence, fields, seen, rate)
  sequence.chosenRate, sequence.chosenMax = fields.rate, fields.max
  -- guard limits-from-caller: Redis has lost them.
  if seen then
    sequence.chosenRate = fields.rate or seen.chosenRate
    sequence.chosenMax = fields.max or seen.chosenMax
  end
  if not fields.highest and not seen and rate ~= '' then
    sequence.chosenRate = rate
  end
  sequence.rate = tonumber(sequence.chosenRate or DEFAULT_RATE)
  sequence.max = sequence.chosenMax or HIGHEST
end

-- Notes which ceilings show that writes may have been lost. The `loss` is then 'skip' or, if the
-- counter has fallen on this same primary, 'rewind', for which hosts also drop what they hold.
local function findLoss(sequence, seen)
  local counter, noted = sequence.counter, sequence.fields.highest
  -- guard sequence-new-primary: it may lack writes.
  local hasNewPrimary = noted and sequence.hasNewPrimary
  -- guard counter-low: it was evicted, deleted or lowered.
  local isBelowHash = noted and (not counter or minus(counter, noted) < 0)
  -- guard hash-lost: nothing is left that would notice a restart.
  local isHashLost = seen and not noted
  -- guard sequence-rollback: the caller has seen more than there is.
  local isRolledBack = seen and noted and minus(higher(counter, noted), seen.highest) < 0

  sequence.byHash = (hasNewPrimary or isBelowHash) and sequence.stored or nil
  sequence.byCaller = (isHashLost or isRolledBack) and seen or nil
  if sequence.byHash or sequence.byCaller then
    sequence.loss = 'skip'
    -- guard rewind: a Java host may have been given values that hosts still hold.
    if counter and minus(counter, sequence.highest) < 0 and not hasNewPrimary then
      sequence.loss = 'rewind'
    end
  end
end

-- Returns the sequence as Redis and the caller together know it. It writes nothing.
local function loadSequence(rate)
  local counterKey, key = KEYS[1], KEYS[2]
  local replaced, seen = ARGV[1], parseMemory(ARGV[2], ARGV[3])
  local notice, trusted, mayAdopt = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6] == '1'

  local server = readServer(replaced)
  local clock = server.now + server.micros / 1e6
  local counter, fields = readCounter(counterKey), readFields(key)
  local sequence = {
    server = server,
    clock = clock,
    notice = notice,
    fields = fields,
    counter = counter,
    highest = higher(higher(counter, fields.highest), seen and seen.highest),
    hasNewPrimary = isNewPrimary(server, key, fields.server),
    isBare = counter and not fields.highest and not seen and not mayAdopt,
    skipped = tonumber(fields.skipped or 0),
    raised = tonumber(fields.raised or 0),
    allowance = tonumber(fields.allowance or 0),
    restored = higher(fields.restored or '0', seen and seen.restored),
    revision = fields.revision or '0',
    nonce = fields.nonce,
    move = fields.move,
    aside = fields.aside,
    retired = fields.retired,
    replaced = fields.replaced,
    skip = 0,
  }
  if sequence.hasNewPrimary and fields.server then
    sequence.replaced = predecessor(server, fields.server)
  end
  -- guard margin-starts-again: the clock has been set back, and the margin would be negative.
  sequence.skipped = math.min(sequence.skipped, clock)
  -- guard notice-starts-again: the same, and the notice would last until the clock caught up.
  sequence.raised = math.min(sequence.raised, clock)
  chooseLimits(sequence, fields, seen, rate or '')
  sequence.room = tonumber(fields.room or MOST_ROOM * sequence.rate)
  sequence.elapsed = clock - tonumber(fields.at or clock)
  if fields.highest then
    -- guard java-values: Java hosts raise only the counter.
    local highest = higher(counter, fields.highest)
    -- guard clock-set-back: that says nothing of how long ago the hash was written.
    local age = math.abs(sequence.elapsed)
    sequence.stored = { highest = highest, room = sequence.room, rate = sequence.rate, age = age }
  end
  findLoss(sequence, seen)

  -- guard counter-begun-again: after a loss, a Java host makes one from zero.
  local isBegunAgain = sequence.loss == 'rewind'
  local isOnlyInMemory = not fields.highest and (not counter or isBegunAgain)
  -- guard memory-outdated: see rule 4 in ceiling.lua.
  local isOutdated = not trusted or clock >= trusted
  sequence.isMissing = not sequence.highest or (isOnlyInMemory and isOutdated)
  return sequence
end

local function checkNotRetired(sequence)
  -- guard sequence-retired: it goes on elsewhere.
  if sequence.retired then
    error('RETIRED')
  end
end

local function checkNotBare(sequence)
  -- guard bare: a copy from another topology has its hash under another name.
  if sequence.isBare then
    refuse('bare', string.format('%d', sequence.server.now))
  end
end

local function checkExists(sequence)
  checkNotBare(sequence)
  -- guard missing: to start again would repeat.
  if sequence.isMissing then
    refuse('missing')
  end
end

-- `max` is '' for no change.
local function setMax(sequence, max)
  if max == '' then
    return
  end
  -- guard share-is-fixed: the other side of a move gives the values above it.
  if sequence.move then
    refuse('moving')
  end
  sequence.max, sequence.chosenMax = max, max
end

-- Reserves the next n values.
local function take(sequence, n)
  if sequence.counter ~= sequence.highest then
    redis.call('SET', KEYS[1], sequence.highest)
  end
  if n > 0 then
    redis.call('INCRBY', KEYS[1], string.format('%.0f', n))
    sequence.highest = redis.call('GET', KEYS[1])
  end
  sequence.counter = sequence.highest
end

local function writeFields(fields)
  local list = {}
  for field, value in pairs(fields) do
    list[#list + 1] = field
    list[#list + 1] = value
  end
  local spread = table.unpack or unpack
  redis.call('HSET', KEYS[2], spread(list))
end

local function ceilingFields(sequence, room)
  return {
    format = FORMAT,
    highest = sequence.highest,
    room = string.format('%.6f', room),
    at = string.format('%.6f', sequence.clock),
    rate = sequence.chosenRate or '',
    max = sequence.chosenMax or '',
  }
end

-- Returns a number above `last`, and above all that a lost timeline could have given.
local function riseFrom(sequence, last)
  local micros = sequence.server.now * 1e6 + sequence.server.micros
  return string.format('%d', math.max(micros, tonumber(last) + 1))
end

-- Has every host that serves the sequence ask about it again.
local function revise(sequence)
  -- guard revision: watch.lua shows hosts nothing else.
  sequence.revision = riseFrom(sequence, sequence.revision)
end

-- Skips, and leaves `room` below the ceiling.
local function skipBy(sequence, skip, room)
  take(sequence, skip)
  sequence.skip, sequence.skipped = skip, sequence.clock
  -- guard skip-uses-room: the ceiling must not rise with the skip.
  sequence.room = room
  -- guard skip-ends-allowance: the values from here on are above the ceiling from before a raise.
  sequence.allowance = 0
  -- guard skip-revises: a hash that was lost or rolled back may show a revision from before.
  revise(sequence)
end

-- Brings the ceiling up to now, and makes any skip that is due.
local function catchUp(sequence)
  local left = minus(sequence.max, sequence.highest)
  -- guard over: no value may pass the maximum.
  if left < 0 and not sequence.move then
    refuse('over', sequence.highest)
  end
  if not sequence.loss then
    -- guard room-never-falls: the clock may have been set back.
    local elapsed = math.max(sequence.elapsed, 0)
    sequence.room = sequence.room + sequence.rate * elapsed
    -- guard room-is-bounded: it is part of every skip.
    sequence.room = math.min(sequence.room, MOST_ROOM * sequence.rate)
    return
  end

  local skip, room = skipFor(sequence, sequence.byHash, sequence.byCaller)
  -- guard full: nor may a skip.
  if skip > math.max(left, 0) then
    -- guard caller-stops-all: what it knows must also stop the callers that know less.
    if sequence.byCaller then
      writeFields(ceilingFields(sequence, skip))
    end
    refuse('full', sequence.highest)
  end
  skipBy(sequence, skip, room)
end

-- `after` is the value before those that the caller has reserved, if any.
local function describeSequence(sequence, after)
  local room = string.format('%.6f', sequence.room)
  local chosenRate, chosenMax = sequence.chosenRate or '-', sequence.chosenMax or '-'
  local lines = {
    string.format('%.6f', sequence.clock),
    sequence.replaced or '-',
    table.concat({ sequence.highest, room, chosenRate, chosenMax, sequence.restored }, ' '),
    sequence.counter or '',
    after or sequence.highest,
    sequence.highest,
    string.format('%.0f', sequence.rate),
    sequence.max,
    sequence.loss or '',
    string.format('%.0f', sequence.skip),
    sequence.restored,
    sequence.revision,
    isRaiseUnheard(sequence) and '1' or '',
    sequence.move or '',
    sequence.aside or '',
    sequence.retired or '',
    sequence.fields.used or '0',
  }
  return table.concat(lines, '\n')
end

-- Stores the sequence, and returns the reply.
local function saveSequence(sequence, after)
  take(sequence, 0)
  local fields = ceilingFields(sequence, sequence.room)
  fields.skipped = string.format('%.6f', sequence.skipped)
  fields.raised = string.format('%.6f', sequence.raised)
  fields.allowance = string.format('%.0f', sequence.allowance)
  fields.restored = sequence.restored
  fields.revision = sequence.revision
  fields.nonce = sequence.nonce or ''
  fields.move = sequence.move or ''
  fields.aside = sequence.aside or ''
  fields.retired = sequence.retired or ''
  for field, value in pairs(fields) do
    if value == (sequence.fields[field] or '') then
      fields[field] = nil -- so that replicas and the append-only file get only what has changed
    end
  end
  if next(fields) then
    writeFields(fields)
  end

  if sequence.fields.server ~= sequence.server.identity then
    sign(sequence.server, KEYS[2], sequence.replaced)
  end
  return describeSequence(sequence, after)
end
