#include "core/io/canvas.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <math.h>
#include <pango/pangocairo.h>
#include <stdlib.h>

/* More than the widest line can show, so that shaping a whole document is never paid for. */
enum { MAX_TEXT_BYTES = 4096 };

struct jo_canvas {
  jo_canvas_format format;
  cairo_surface_t *surface;
  cairo_t *pen;
  PangoLayout *text;
  GByteArray *bytes;
};

static cairo_status_t append(void *bytes, const unsigned char *data, unsigned length) {
  g_byte_array_append(bytes, data, length);
  return CAIRO_STATUS_SUCCESS;
}

static jo_status check(cairo_status_t status) {
  if (status == CAIRO_STATUS_NO_MEMORY) return JO_OUT_OF_MEMORY();
  JO_REQUIRE(status == CAIRO_STATUS_SUCCESS, "cannot draw: %s", cairo_status_to_string(status));
  return JO_OK;
}

/* Without hinting, text has the same size in every format. */
static PangoLayout *new_layout(void) {
  PangoContext *context = pango_font_map_create_context(pango_cairo_font_map_get_default());
  cairo_font_options_t *options = cairo_font_options_create();
  cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
  cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  pango_cairo_context_set_font_options(context, options);
  cairo_font_options_destroy(options);
  pango_context_set_round_glyph_positions(context, FALSE);
  PangoLayout *layout = pango_layout_new(context);
  g_object_unref(context);
  pango_layout_set_ellipsize(layout, PANGO_ELLIPSIZE_END);
  pango_layout_set_wrap(layout, PANGO_WRAP_WORD_CHAR);
  return layout;
}

jo_status jo_canvas_new(jo_canvas **canvas, jo_canvas_format format, double width, double height,
                        double pixels_per_point) {
  jo_canvas *made = NULL;
  JO_TRY(JO_ALLOCATE(made, 1));
  made->format = format;
  made->bytes = g_byte_array_new();
  if (format == JO_CANVAS_PNG) {
    made->surface =
        cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)ceil(width * pixels_per_point),
                                   (int)ceil(height * pixels_per_point));
  } else if (format == JO_CANVAS_SVG) {
    made->surface = cairo_svg_surface_create_for_stream(append, made->bytes, width, height);
    cairo_svg_surface_set_document_unit(made->surface, CAIRO_SVG_UNIT_PT);
  } else {
    made->surface = cairo_pdf_surface_create_for_stream(append, made->bytes, width, height);
  }
  made->pen = cairo_create(made->surface);
  if (format == JO_CANVAS_PNG) cairo_scale(made->pen, pixels_per_point, pixels_per_point);
  cairo_set_line_cap(made->pen, CAIRO_LINE_CAP_ROUND);
  cairo_set_line_join(made->pen, CAIRO_LINE_JOIN_ROUND);
  made->text = new_layout();
  jo_status status = check(cairo_status(made->pen));
  if (status == JO_OK) {
    *canvas = made;
  } else {
    jo_canvas_free(made);
  }
  return status;
}

void jo_canvas_free(jo_canvas *canvas) {
  if (!canvas) return;
  g_object_unref(canvas->text);
  cairo_destroy(canvas->pen);
  cairo_surface_destroy(canvas->surface); /* May still write, so the bytes go last. */
  g_byte_array_unref(canvas->bytes);
  free(canvas);
}

void jo_canvas_line_to(jo_canvas *canvas, double x, double y) { cairo_line_to(canvas->pen, x, y); }

void jo_canvas_close_path(jo_canvas *canvas) { cairo_close_path(canvas->pen); }

void jo_canvas_clear_path(jo_canvas *canvas) { cairo_new_path(canvas->pen); }

void jo_canvas_circle(jo_canvas *canvas, double x, double y, double radius) {
  cairo_new_sub_path(canvas->pen);
  cairo_arc(canvas->pen, x, y, radius, 0, 2 * M_PI);
}

static void set_colour(cairo_t *pen, uint32_t colour, double opacity) {
  cairo_set_source_rgba(pen, (colour >> 16 & 255) / 255.0, (colour >> 8 & 255) / 255.0,
                        (colour & 255) / 255.0, opacity);
}

void jo_canvas_fill(jo_canvas *canvas, uint32_t colour, double opacity) {
  set_colour(canvas->pen, colour, opacity);
  cairo_fill_preserve(canvas->pen);
}

void jo_canvas_stroke(jo_canvas *canvas, uint32_t colour, double opacity, double line_width) {
  set_colour(canvas->pen, colour, opacity);
  cairo_set_line_width(canvas->pen, line_width);
  cairo_stroke_preserve(canvas->pen);
}

void jo_canvas_dash(jo_canvas *canvas, const double *lengths, int count) {
  cairo_set_dash(canvas->pen, lengths, count, 0);
}

void jo_canvas_clip(jo_canvas *canvas) { cairo_clip(canvas->pen); }

void jo_canvas_unclip(jo_canvas *canvas) { cairo_reset_clip(canvas->pen); }

static GString *printable(const char *text, size_t length) {
  char *valid = g_utf8_make_valid(text, (gssize)MIN(length, MAX_TEXT_BYTES));
  GString *line = g_string_new(NULL);
  for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
    gunichar character = g_utf8_get_char(at);
    bool blank = g_unichar_iscntrl(character) || g_unichar_isspace(character);
    g_string_append_unichar(line, blank ? ' ' : character);
  }
  g_free(valid);
  return line;
}

void jo_canvas_set_text(jo_text_extent *extent, jo_canvas *canvas, const char *text, size_t length,
                        double size, bool bold, double max_width, int lines) {
  PangoFontDescription *font = pango_font_description_new();
  pango_font_description_set_family_static(font, "DejaVu Sans,sans-serif");
  pango_font_description_set_weight(font, bold ? PANGO_WEIGHT_BOLD : PANGO_WEIGHT_NORMAL);
  pango_font_description_set_absolute_size(font, size * PANGO_SCALE);
  pango_layout_set_font_description(canvas->text, font);
  pango_font_description_free(font);

  GString *line = printable(text, length);
  pango_layout_set_text(canvas->text, line->str, (int)line->len);
  g_string_free(line, TRUE);
  pango_layout_set_width(canvas->text, pango_units_from_double(max_width));
  pango_layout_set_height(canvas->text, -lines);

  PangoRectangle box;
  pango_layout_get_extents(canvas->text, NULL, &box);
  *extent = (jo_text_extent){pango_units_to_double(box.width), pango_units_to_double(box.height),
                             pango_layout_get_unknown_glyphs_count(canvas->text)};
}

void jo_canvas_show_text(jo_canvas *canvas, double left, double top, double angle,
                         uint32_t colour) {
  PangoRectangle box; /* Right-to-left text starts at the far end of the width allowed. */
  pango_layout_get_extents(canvas->text, NULL, &box);
  set_colour(canvas->pen, colour, 1);
  cairo_save(canvas->pen);
  cairo_translate(canvas->pen, left, top);
  cairo_rotate(canvas->pen, angle);
  cairo_move_to(canvas->pen, -pango_units_to_double(box.x), 0);
  pango_cairo_show_layout(canvas->pen, canvas->text);
  cairo_restore(canvas->pen);
  cairo_new_path(canvas->pen);
}

jo_status jo_canvas_finish(const char **bytes, size_t *length, jo_canvas *canvas) {
  JO_TRY(check(cairo_status(canvas->pen)));
  if (canvas->format == JO_CANVAS_PNG) {
    JO_TRY(check(cairo_surface_write_to_png_stream(canvas->surface, append, canvas->bytes)));
  }
  cairo_surface_finish(canvas->surface);
  JO_TRY(check(cairo_surface_status(canvas->surface)));
  *bytes = (const char *)canvas->bytes->data;
  *length = canvas->bytes->len;
  return JO_OK;
}
