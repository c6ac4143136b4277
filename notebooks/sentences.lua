--- German and English sentence pairs from a small grammar, which a small model learns in seconds.
--- As in real German, articles mark case, and the verb moves.
local jo = require("jostle")

local NOUNS = {
  { "Hund", "dog", gender = "m" },
  { "Lehrer", "teacher", gender = "m" },
  { "Vogel", "bird", gender = "m" },
  { "Koch", "cook", gender = "m" },
  { "Katze", "cat", gender = "f" },
  { "Frau", "woman", gender = "f" },
  { "Ziege", "goat", gender = "f" },
  { "Ente", "duck", gender = "f" },
  { "Kind", "child", gender = "n" },
  { "Pferd", "horse", gender = "n" },
  { "Schaf", "sheep", gender = "n" },
  { "Mädchen", "girl", gender = "n" },
}
local ARTICLES = {
  subject = { m = "der", f = "die", n = "das" },
  object = { m = "den", f = "die", n = "das" },
}
local ADJECTIVES = {
  { "alte", "old" },
  { "junge", "young" },
  { "kleine", "small" },
  { "große", "big" },
  { "müde", "tired" },
  { "kluge", "clever" },
}
local VERBS = {
  { "sieht", "sees" },
  { "sucht", "seeks" },
  { "findet", "finds" },
  { "hört", "hears" },
  { "ruft", "calls" },
  { "weckt", "wakes" },
}
local PLACES = {
  { "im Garten", "in the garden" },
  { "im Wald", "in the forest" },
  { "am Fluss", "by the river" },
  { "auf der Brücke", "on the bridge" },
}
local TIMES = { { "Heute", "Today" }, { "Jetzt", "Now" }, { "Manchmal", "Sometimes" } }

local function noun_phrase(rng, role)
  local noun = rng:choose(NOUNS)
  local article = ARTICLES[role][noun.gender]
  if rng:uniform() < 0.5 then return { article .. " " .. noun[1], "the " .. noun[2] } end
  local adjective = rng:choose(ADJECTIVES)
  return {
    ("%s %s%s %s"):format(article, adjective[1], article == "den" and "n" or "", noun[1]),
    ("the %s %s"):format(adjective[2], noun[2]),
  }
end

-- Time, Subject, Verb, Object and Place, in German's order and in English's.
local FORMS = {
  { "S V O.", "S V O." },
  { "S V O P.", "S V O P." },
  { "T V S O.", "T S V O." },
  { "T V S O P.", "T S V O P." },
  { "Ich weiß, dass S O P V.", "I know that S V O P." },
}

local function pair(rng)
  local parts = {
    T = rng:choose(TIMES),
    S = noun_phrase(rng, "subject"),
    V = rng:choose(VERBS),
    O = noun_phrase(rng, "object"),
    P = rng:choose(PLACES),
  }
  local sides = {}
  for side, form in ipairs(rng:choose(FORMS)) do
    local text = form:gsub("[TSVOP]", function(letter)
      return parts[letter][side]
    end)
    sides[side] = text:gsub("^%l", string.upper)
  end
  return sides
end

--- A corpus of `size` different pairs, the same each time.
---
---     local train, test = dofile("sentences.lua")(5000):split(200)
---@param size integer at most 100,000
---@return jo.Corpus
return function(size)
  jo.options.argument("sentences", "the size", size, jo.options.integer(nil, 1, 100000))
  local rng, found, seen = jo.rng(1), {}, {}
  while #found < size do
    local sides = pair(rng)
    if not seen[sides[1]] then found[#found + 1] = sides end
    seen[sides[1]] = true
  end
  return jo.data.pairs(found)
end
