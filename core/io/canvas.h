/* Shapes and text, drawn by Cairo and Pango into the bytes of a PNG, SVG or PDF file.
 * Lengths are in points from the top left. A drawing error is reported by jo_canvas_finish. */
#ifndef JO_CANVAS_H
#define JO_CANVAS_H

#include "core/tensor/error.h"

typedef struct jo_canvas jo_canvas;

typedef enum { JO_CANVAS_PNG, JO_CANVAS_SVG, JO_CANVAS_PDF } jo_canvas_format;

typedef struct {
  double width;
  double height;
  int missing_glyphs;
} jo_text_extent;

/* `pixels_per_point` matters to PNG alone. */
jo_status jo_canvas_new(jo_canvas **canvas, jo_canvas_format format, double width, double height,
                        double pixels_per_point);
void jo_canvas_free(jo_canvas *canvas);

/* These three build the current path. The first point of a path starts it. */
void jo_canvas_line_to(jo_canvas *canvas, double x, double y);
void jo_canvas_close_path(jo_canvas *canvas);
void jo_canvas_circle(jo_canvas *canvas, double x, double y, double radius);

/* Colours are 0xRRGGBB. Painting keeps the path, until jo_canvas_clear_path. */
void jo_canvas_fill(jo_canvas *canvas, uint32_t colour, double opacity);
void jo_canvas_stroke(jo_canvas *canvas, uint32_t colour, double opacity, double line_width);
void jo_canvas_clear_path(jo_canvas *canvas);

/* Later strokes are drawn and skipped for these lengths in turns; with none, they are solid. */
void jo_canvas_dash(jo_canvas *canvas, const double *lengths, int count);

/* Confines drawing to the current path, which it clears, until jo_canvas_unclip. */
void jo_canvas_clip(jo_canvas *canvas);
void jo_canvas_unclip(jo_canvas *canvas);

/* Makes any bytes the current text: up to `lines` lines of `max_width`, then an ellipsis, and
 * never markup. Control characters become spaces, and invalid UTF-8 the replacement character. */
void jo_canvas_set_text(jo_text_extent *extent, jo_canvas *canvas, const char *text, size_t length,
                        double size, bool bold, double max_width, int lines);
/* The text turns clockwise by `angle` radians about its top left corner. */
void jo_canvas_show_text(jo_canvas *canvas, double left, double top, double angle, uint32_t colour);

/* Ends the drawing. The bytes belong to the canvas. */
jo_status jo_canvas_finish(const char **bytes, size_t *length, jo_canvas *canvas);

#endif
