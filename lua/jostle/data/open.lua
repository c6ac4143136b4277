--- The corpus in some files, read as their number and the ending of their name suggest.
local data = require("jostle.data")

local READERS =
  { tsv = "tsv", csv = "csv", jsonl = "jsonl", ndjson = "jsonl", json = "squad", m2 = "m2" }

---@param paths string[] one table, or a file of sources and files of targets
---@param columns? table the options of a table's reader
---@param otherwise? fun(path: string): jo.Corpus for one file of no known ending, in place of TSV
---@return jo.Corpus
return function(paths, columns, otherwise)
  if #paths > 1 then
    return data.parallel(paths[1], paths[3] and { unpack(paths, 2) } or paths[2])
  end
  local reader = READERS[paths[1]:lower():gsub("%.gz$", ""):match("%.(%w+)$")]
  if reader == "m2" or reader == "squad" then return data[reader](paths[1]) end
  if not reader and otherwise then return otherwise(paths[1]) end
  return data[reader or "tsv"](paths[1], columns)
end
