/* Text as a terminal shows it, and facts about the terminal. Text is UTF-8, or meant to be. */
#ifndef JO_TERMINAL_H
#define JO_TERMINAL_H

#include "kernels/types.h"

/* Copies `text`, writing as an escape whatever a terminal would obey or misread: control
 * characters, changes of direction and invalid bytes. `out` holds 4 * length + 1 bytes.
 * Returns the length of the copy. */
size_t jo_terminal_clean(char *out, const char *text, size_t length);

/* The columns that `text` takes. */
size_t jo_terminal_width(const char *text, size_t length);

/* The bytes of the longest start of `text` that fits `columns`, but at least one character. */
size_t jo_terminal_fit(const char *text, size_t length, size_t columns);

/* The width of the terminal on standard output or standard error; 0 if there is none. */
int jo_terminal_columns(void);
/* The same in pixels; 0 also if the terminal does not say. */
int jo_terminal_pixels(void);

/* `stream` is a FILE. */
bool jo_terminal_attached(void *stream);

/* Seconds on a clock that never goes back. */
double jo_terminal_now(void);

#endif
