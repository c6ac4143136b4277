#include "core/io/terminal.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include <utf8proc.h>

typedef struct {
  int32_t code; /* Negative for an invalid byte. */
  size_t bytes;
} character;

static character read_character(const char *text, size_t length) {
  utf8proc_int32_t code = -1;
  utf8proc_ssize_t bytes =
      utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)length, &code);
  return bytes > 0 ? (character){code, (size_t)bytes} : (character){-1, 1};
}

static size_t columns_of(character c) {
  return c.code < 0 ? 1 : (size_t)utf8proc_charwidth(c.code);
}

static bool is_obeyed(int32_t code) {
  utf8proc_category_t category = utf8proc_category(code);
  bool changes_direction = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return changes_direction || category == UTF8PROC_CATEGORY_CC ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

/* Lua's own notation, which takes at most four bytes for each one of the character. */
static int write_escape(char *out, character c, unsigned char first_byte) {
  size_t room = 4 * c.bytes + 1;
  switch (c.code) {
  case '\n': return snprintf(out, room, "\\n");
  case '\r': return snprintf(out, room, "\\r");
  case '\t': return snprintf(out, room, "\\t");
  default: break;
  }
  if (c.bytes == 1) return snprintf(out, room, "\\x%02x", first_byte);
  return snprintf(out, room, "\\u{%x}", (unsigned)c.code);
}

size_t jo_terminal_clean(char *out, const char *text, size_t length) {
  size_t written = 0;
  for (size_t at = 0; at < length;) {
    character c = read_character(text + at, length - at);
    if (c.code < 0 || is_obeyed(c.code)) {
      written += (size_t)write_escape(out + written, c, (unsigned char)text[at]);
    } else {
      memcpy(out + written, text + at, c.bytes);
      written += c.bytes;
    }
    at += c.bytes;
  }
  return written;
}

size_t jo_terminal_width(const char *text, size_t length) {
  size_t width = 0;
  for (size_t at = 0; at < length;) {
    character c = read_character(text + at, length - at);
    width += columns_of(c);
    at += c.bytes;
  }
  return width;
}

size_t jo_terminal_fit(const char *text, size_t length, size_t columns) {
  size_t at = 0, width = 0;
  while (at < length) {
    character c = read_character(text + at, length - at);
    size_t added = columns_of(c);
    if (at > 0 && added > 0 && width + added > columns) break;
    width += added;
    at += c.bytes;
  }
  return at;
}

static struct winsize window_size(void) {
  struct winsize size = {0};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size;
}

int jo_terminal_columns(void) { return window_size().ws_col; }

int jo_terminal_pixels(void) { return window_size().ws_xpixel; }

bool jo_terminal_attached(void *stream) { return isatty(fileno(stream)) == 1; }

double jo_terminal_now(void) {
  struct timespec now = {0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
