-- Runs scripts for a simredis.Server, much as Dragonfly would.
--
-- Each message on the standard input and output is one value: a tag, a text and a newline.
--   $N  N bytes follow    *N  N values follow    :N  an integer    ,N  a float    _  nothing
--   +N  a status, and -N an error, of N bytes    !N  a command of N values, which Go answers
--
-- Go sends {'load', name, source} or {'run', name, address, keys, argv}.

local function receive()
  local line = io.read('l') or os.exit()
  local tag, n = line:sub(1, 1), tonumber(line:sub(2))
  if tag == ':' then
    return n
  elseif tag == '_' then
    return false
  elseif tag == '*' then
    local array = {}
    for i = 1, n do
      array[i] = receive()
    end
    return array
  end
  local text = n > 0 and io.read(n) or '' -- a read of no bytes would wait for more
  if tag == '+' then
    return { ok = text }
  elseif tag == '-' then
    return { err = text }
  end
  return text
end

local function write(value, arrayTag)
  if type(value) == 'string' then
    io.write('$', #value, '\n', value)
  elseif math.type(value) == 'integer' then
    io.write(':', value, '\n')
  elseif math.type(value) == 'float' then
    io.write(string.format(',%.17g\n', value))
  elseif value == true then
    io.write(':1\n')
  elseif type(value) ~= 'table' then
    io.write('_\n')
  elseif type(value.err) == 'string' then
    io.write('-', #value.err, '\n', value.err)
  elseif type(value.ok) == 'string' then
    io.write('+', #value.ok, '\n', value.ok)
  else
    io.write(arrayTag or '*', #value, '\n')
    for i = 1, #value do
      write(value[i])
    end
  end
end

local function send(value, arrayTag)
  write(value, arrayTag)
  io.flush()
end

local redis = {}

function redis.pcall(...)
  local command = { ... }
  for i = 1, select('#', ...) do
    local arg = command[i]
    if type(arg) ~= 'string' and type(arg) ~= 'number' then
      return { err = 'Lua redis() command arguments must be strings or integers' }
    end
    command[i] = math.type(arg) == 'float' and string.format('%.17g', arg) or tostring(arg)
  end
  send(command, '!')
  return receive()
end

function redis.call(...)
  local reply = redis.pcall(...)
  if type(reply) == 'table' and reply.err then
    error(reply.err, 0)
  end
  return reply
end

function redis.error_reply(text)
  return { err = text }
end

function redis.status_reply(text)
  return { ok = text }
end

local address
local globals = { redis = redis, unpack = table.unpack }
local standard = [[assert error getmetatable ipairs math next pairs pcall rawequal rawget rawset
  select setmetatable string table tonumber type xpcall]]
for name in standard:gmatch('%a+') do
  globals[name] = _G[name]
end

function globals.tostring(value)
  return value == redis.call and address or tostring(value)
end

local environment = setmetatable({}, {
  __index = function(_, name)
    return globals[name]
      or error("Script attempted to access nonexistent global variable '" .. name .. "'", 2)
  end,
  __newindex = function(_, name)
    error("Script attempted to create global variable '" .. name .. "'", 2)
  end,
})

local scripts, requests = {}, {}

function requests.load(name, source)
  local script, problem = load(source, '@user_script', 't', environment)
  scripts[name] = script
  return script and { ok = 'OK' } or { err = problem }
end

-- Returns {true, the result} or {false, the error}.
function requests.run(name, processAddress, keys, argv)
  address, globals.KEYS, globals.ARGV = processAddress, keys, argv
  local ok, result = pcall(scripts[name])
  if not ok and type(result) ~= 'string' then
    result = "attempt to concatenate a table value (local 'err')" -- Dragonfly's handler takes only text
  end
  return { ok, result or false }
end

while true do
  local request = receive()
  send(requests[request[1]](table.unpack(request, 2)))
end
