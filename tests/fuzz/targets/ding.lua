-- The Ding dictionary, from which the demo takes its sentences.
local ding = require("scripts.ding")
local subject = require("tests.fuzz.subject")

local ENTRIES = [[
# A comment :: in two languages
Zug {m} | Der Zug ist (schon) weg.; Er ist fort! [ugs.] :: train | The train <trian> has gone.
„Ja“, sagte sie. | Gib jdm. etw. … :: ‘Yes’, she said . | Give sb. sth. ...
]]

local function read(path)
  for _, sentence in ipairs(ding(path):sources()) do
    subject.expect(not sentence:find("[][{}<>()]"), "markup in a sentence")
  end
end

return { subject.new("entries", "de-en", ENTRIES, read) }
