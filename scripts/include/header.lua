-- Returns the first line of a reply: 'NOW TERM SECOND CALLS CAUSE REPLACED', with '-' for none.
-- CAUSE is why this call started the term, and REPLACED the primary before this one.
local function header(server, term)
  local text, cause, replaced = term.text or '-', term.cause or '-', term.replaced or '-'
  local pattern = '%d %s %d %d %s %s'
  return pattern:format(server.now, text, term.second, term.calls, cause, replaced)
end
