--- Where the end of some unfinished Lua stands: within which brackets, and after which path.
local OPENS_BLOCK = { ["function"] = true, ["do"] = true, ["if"] = true, ["repeat"] = true }
local CLOSES = { ["end"] = true, ["until"] = true, [")"] = true, ["}"] = true, ["]"] = true }

--- What has been read since a bracket or a block was opened.
---@class jo.Frame
---@field parent? jo.Frame
---@field opener? string
---@field callee? jo.PathStep[] the path just before the bracket
---@field path? jo.PathStep[] the one being read
---@field separator? "."|":" that a name must follow
---@field item integer counts the arguments, or a table's items
---@field tokens integer in this item
---@field key? string of the table's field whose value this is
---@field used table<string, boolean> the table's keys so far
---@field literal? string|number

local function open(parent, opener)
  local callee = parent and not OPENS_BLOCK[opener] and parent.path or nil
  return { parent = parent, opener = opener, callee = callee, item = 1, tokens = 0, used = {} }
end

local function extended(path, step)
  local longer = table.move(path, 1, #path, 1, {})
  longer[#longer + 1] = step
  return longer
end

local function close(frame)
  local parent = frame.parent
  if not parent then return open() end
  -- An index that is no literal is taken for the first item of a list.
  local key = frame.tokens == 1 and frame.literal or 1
  if frame.callee then
    parent.path = extended(frame.callee, frame.opener == "[" and { key = key } or { call = true })
  else
    parent.path = frame.opener == "(" and frame.path or nil
    parent.literal = frame.opener == "[" and key or nil
  end
  return parent
end

local function read_token(frame, kind, text)
  local path, separator = frame.path, frame.separator
  if CLOSES[text] and kind ~= "string" then return close(frame) end
  frame.separator, frame.tokens = nil, frame.tokens + 1
  if kind == "string" or kind == "number" then
    frame.literal = kind == "number" and tonumber(text) or text
    frame.path = kind == "string" and path and extended(path, { call = true }) or nil
  elseif OPENS_BLOCK[text] or text:find("^[({[]") then
    return open(frame, text)
  elseif kind == "name" then
    local is_variable = not separator and load("local " .. text)
    frame.path = separator and path and extended(path, { key = text })
      or is_variable and { { key = text } }
      or nil
    frame.literal = nil
  elseif text == "." or text == ":" then
    frame.separator = text
  else
    if text == "," or text == ";" then
      frame.item, frame.tokens, frame.key = frame.item + 1, 0, nil
    elseif text == "=" and frame.tokens == 2 then
      frame.key = tostring(path and path[1].key or frame.literal)
      frame.used[frame.key] = true
    end
    frame.path = nil
  end
  return frame
end

--- The byte that closes the string that opens at `at`.
local function closing_quote(text, at)
  local stops = "[\\\n" .. text:sub(at, at) .. "]"
  local found = text:find(stops, at + 1)
  while found and text:sub(found, found) == "\\" do
    found = text:find(stops, found + 2)
  end
  return found
end

local TOKENS = {
  { "space", "^%s+()" },
  { "name", "^[%a_\128-\255][%w_\128-\255]*()" },
  { "number", "^%.?%d[%w.]*()" },
  { "sign", "^%.%.%.?()" },
  { "sign", "^[=~<>]=()" },
  { "sign", "^.()" },
}

--- The kind of the token at `at`, and the byte after it if it has ended.
local function token_at(text, at)
  local dashes, level = text:match("^(%-?%-?)%[(=*)%[", at)
  if level and dashes ~= "-" then
    return dashes == "" and "long" or "space", text:match("%]" .. level .. "%]()", at)
  elseif text:find("^%-%-", at) then
    return "space", text:match("\n()", at)
  elseif text:find("^[\"']", at) then
    local last = closing_quote(text, at)
    return "string", last and last + 1
  end
  for _, token in ipairs(TOKENS) do
    local after = text:match(token[2], at)
    if after then return token[1], after end
  end
end

--- Reads all but the word or the open string that ends `text`. Nil within a comment or a number.
---@param text string
---@return jo.Frame? frame
---@return integer first the first byte of that word, or of the string's contents
---@return boolean? in_string
return function(text)
  local frame, at = open(), 1
  while at <= #text do
    local kind, after = token_at(text, at)
    if not after and kind == "string" then return frame, at + 1, true end
    if not after or kind == "number" and after > #text then return nil, #text + 1 end
    if kind == "name" and after > #text then break end
    if kind == "string" or kind == "long" then
      frame = read_token(frame, "string", text:sub(at + 1, after - 2))
    elseif kind ~= "space" then
      frame = read_token(frame, kind, text:sub(at, after - 1))
    end
    at = after
  end
  return frame, at
end
