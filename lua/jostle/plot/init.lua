--- Figures, to be shown or saved as PNG, SVG or PDF.
return {
  attention = require("jostle.plot.attention"),
  bars = require("jostle.plot.bars"),
  boxes = require("jostle.plot.boxes"),
  curves = require("jostle.plot.curves"),
  panels = require("jostle.plot.panels"),
  pca = require("jostle.plot.pca"),
  training = require("jostle.plot.training"),
  tsne = require("jostle.plot.tsne"),
}
