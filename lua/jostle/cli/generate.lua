--- `jostle generate`: standard input through a model, one line out for each line in.
local arguments = require("jostle.cli.arguments")
local files = require("jostle.files")
local jo = require("jostle")
local options = require("jostle.options")
local terminal = require("jostle.terminal")

-- Enough lines to sort into even batches, and few enough that memory does not grow with the input.
local CHUNK_LINES = 2000

local DESCRIPTION = "Decodes standard input to standard output, one line out for each line in."
local DECODING = "beam prefix length_penalty min_length max_length no_repeat_ngram "
  .. "sample temperature top_k top_p seed rerank rerank_weight"
local ARGUMENTS = {
  arguments.MODEL,
  { "--beam N", "hypotheses kept; 1 is greedy", options.integer(nil, 1) },
  { "--prefix TEXT", "put before each line, in place of the model's own prefix" },
  {
    "--length-penalty X",
    "divide a hypothesis's score by its length to this power",
    options.number(),
  },
  { "--min-length N", "the fewest tokens of an output", options.integer(nil, 0) },
  { "--max-length N", "the most tokens of an output", options.integer(nil, 1) },
  { "--no-repeat-ngram N", "never repeat a run of N tokens", options.integer(nil, 0) },
  { "--sample", "draw tokens at random" },
  { "--temperature X", "with --sample: divide the logits by X", options.positive() },
  { "--top-k N", "with --sample: draw from the N likeliest tokens", options.integer(nil, 1) },
  {
    "--top-p X",
    "with --sample: draw from the likeliest tokens that sum to X",
    options.fraction(),
  },
  { "--seed N", "the seed of --sample", options.integer(nil, 0) },
  { "--rerank NAME", "choose among the beam's outputs by this reranker: cont" },
  { "--rerank-weight X", "the reranker's share of that choice", options.fraction() },
  arguments.DEVICE,
  arguments.PRECISION,
}

local function write_lines(outputs)
  local watched = terminal.is_terminal(io.stdout)
  for _, output in ipairs(outputs) do
    local line = output:gsub("[\r\n]", " ")
    assert(io.stdout:write(watched and terminal.clean(line) or line, "\n"))
  end
end

---@param words string[]
return function(words)
  local given = arguments.read("generate", DESCRIPTION, ARGUMENTS, words)
  local model = jo.load(given.model, arguments.pick(given, "device precision"))
  local decoding = arguments.pick(given, DECODING)
  -- With one seed for every chunk, each would repeat the draws of the first.
  jo.seed(decoding.seed or 1)
  decoding.seed = nil

  local chunk_lines = terminal.is_terminal(io.stdin) and 1 or CHUNK_LINES
  local chunk = {}
  for line in files.lines("-") do
    chunk[#chunk + 1] = line
    if #chunk == chunk_lines then
      write_lines(model:generate(chunk, decoding))
      chunk = {}
    end
  end
  write_lines(model:generate(chunk, decoding))
end
