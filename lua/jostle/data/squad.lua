--- Pairs from a file in SQuAD's format: articles of paragraphs, with questions and their answers.
local builder = require("jostle.data.builder")
local errors = require("jostle.errors")
local files = require("jostle.files")
local json = require("jostle.json")
local native = require("jostle.native")
local options = require("jostle.options")
local store = require("jostle.data.store")

local squad = {}

---@class jo.SquadOptions
---@field task? "question_generation"|"question_answering" the first by default

local RULES = {
  task = options.one_of("question_generation", { "question_generation", "question_answering" }),
}
local MAX_MIB = 128
local OBJECTS = options.rule("a list of objects", options.list(options.table()).accepts)
local TEXT = options.rule("a text", function(value)
  return not store.fault(value)
end)

--- What a question generator reads.
---@param answer string
---@param context string
---@return string
function squad.to_ask(answer, context)
  return ("answer: %s context: %s"):format(answer, context)
end

--- What a reader reads, in the form that T5 was trained on.
---@param question string
---@param context string
---@return string
function squad.to_answer(question, context)
  return ("question: %s context: %s"):format(question, context)
end

--- The line on which the object or list at a place such as ".data[2].paragraphs[1]" opens.
local function line_of(text, wanted)
  local open, at, line, key = {}, 1, 1, ""
  while true do
    local mark, after = text:match('([%[%]{}"\n])()', at)
    if not mark then return line end
    at = after
    if mark == '"' then
      repeat
        mark, at = text:match('(["\\])()', at)
        at = mark == "\\" and at + 1 or at
      until mark == '"'
      key = text:sub(after, at - 2)
    elseif mark == "\n" then
      line = line + 1
    elseif mark == "]" or mark == "}" then
      open[#open] = nil
    else
      local parent, place = open[#open], ""
      if parent then
        parent.items = parent.items and parent.items + 1
        place = parent.place .. (parent.items and ("[%d]"):format(parent.items) or "." .. key)
      end
      if place == wanted then return line end
      open[#open + 1] = { place = place, items = mark == "[" and 0 or nil }
    end
  end
end

local function refuse(file, place, format, ...)
  local within = place == "" and "" or (", %s"):format(place:sub(2))
  errors.raise("%s, line %d%s: " .. format, file.path, line_of(file.text, place), within, ...)
end

---@return any
local function field(file, place, object, name, rule)
  local value = object[name]
  if value == nil then refuse(file, place, 'the field "%s" is missing', name) end
  if value == json.null or not rule.accepts(value) then
    local shown = value == json.null and "null" or errors.show(value)
    refuse(file, place, '"%s" must be %s, not %s', name, rule.expects, shown)
  end
  return value
end

--- Calls `visit(item, its place, its position)` on a list of objects.
local function each(file, place, object, name, visit)
  for i, item in ipairs(field(file, place, object, name, OBJECTS)) do
    visit(item, ("%s.%s[%d]"):format(place, name, i), i)
  end
end

--- The byte, from 1, at which the character `offset`, from 0, starts.
local function byte_of(context, offset)
  local byte = 0
  for _ = 0, math.min(offset, #context) do
    repeat
      byte = byte + 1
      local code = context:byte(byte) or 0
    until code < 128 or code >= 192
  end
  return byte
end

local function answers_of(file, place, question, context)
  local answers, start = {}, nil
  each(file, place, question, "answers", function(answer, its_place, i)
    local text = field(file, its_place, answer, "text", TEXT)
    local offset = field(file, its_place, answer, "answer_start", options.integer(nil, 0))
    local byte = byte_of(context, offset)
    if context:sub(byte, byte + #text - 1) ~= text then
      refuse(file, its_place, "the context does not have %s at %d", errors.show(text), offset)
    end
    answers[i], start = text, start or byte
  end)
  return answers, start
end

local function add_question(made, task, fields)
  if not fields.answer then return made.tally:add("skipped questions without an answer") end
  if task == "question_answering" then
    made:add(nil, squad.to_answer(fields.question, fields.context), fields.answers, fields)
  else
    made:add(nil, squad.to_ask(fields.answer, fields.context), fields.question, fields)
  end
end

---@param path string
---@param given? jo.SquadOptions
---@return jo.Corpus
function squad.read(path, given)
  options.argument("jo.data.squad", "the file", path, files.PATH)
  local task = options.read("jo.data.squad", given, RULES).task
  local file, made = { path = path, text = files.read_unpacked(path, MAX_MIB) }, builder.new(path)
  local root = json.decode(file.text, path)
  each(file, "", type(root) == "table" and root or {}, "data", function(article, at_article, number)
    each(file, at_article, article, "paragraphs", function(paragraph, at_paragraph)
      native.poll()
      local context = field(file, at_paragraph, paragraph, "context", TEXT)
      each(file, at_paragraph, paragraph, "qas", function(question, place)
        local answers, start = answers_of(file, place, question, context)
        add_question(made, task, {
          id = question.id,
          article = number,
          title = article.title,
          context = context,
          question = field(file, place, question, "question", TEXT),
          answer = answers[1],
          answer_start = start,
          answers = answers,
        })
      end)
    end)
  end)
  return made:finish()
end

return squad
