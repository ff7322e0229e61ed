-- Takes a hash's field `format`.
local function checkFormat(key, format)
  -- guard format: only the code that knows a format may read or write it.
  if format and format ~= FORMAT then
    error('FORMAT ' .. key .. ' has format ' .. format .. '.')
  end
end
