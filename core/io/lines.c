#include "core/io/lines.h"

#include "core/io/files.h"
#include "core/tensor/interrupt.h"
#include "core/tensor/memory.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK_BYTES = 1 << 16, FOOTPRINT = 4 * CHUNK_BYTES };

/* Text packs to a third or a tenth, and a run of one character to a thousandth. */
enum { MOST_EXPANSION = 500, HARMLESS_BYTES = 64 << 20, HARMLESS_LINES = 1 << 21 };

struct jo_lines {
  gzFile file;
  int descriptor; /* `file` owns it */
  bool typed, ended;
  bool is_table;
  char end;       /* of a line */
  int64_t number; /* of the line being read, from 1 */
  jo_bytes buffer;
  size_t start; /* of the next line in the buffer */
  char name[JO_PATH_BYTES];
};

jo_status jo_lines_open(jo_lines **lines, const char *path) {
  bool standard = strcmp(path, "-") == 0;
  const char *name = standard ? "standard input" : path;
  int descriptor =
      standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return JO_FILE_FAIL("read", name);
  jo_lines *opened = calloc(1, sizeof *opened);
  if (opened) opened->file = gzdopen(descriptor, "rb");
  if (!opened || !opened->file) {
    close(descriptor);
    free(opened);
    return JO_OUT_OF_MEMORY();
  }
  opened->descriptor = descriptor;
  opened->end = '\n';
  opened->typed = standard && isatty(descriptor);
  (void)snprintf(opened->name, sizeof opened->name, "%s", name);
  jo_memory_count(FOOTPRINT);
  *lines = opened;
  return JO_OK;
}

void jo_lines_expect_table(jo_lines *lines) { lines->is_table = true; }

void jo_lines_close(jo_lines *lines) {
  if (!lines) return;
  gzclose(lines->file);
  free(lines->buffer.data);
  free(lines);
  jo_memory_count(-FOOTPRINT);
}

static jo_status refuse(const jo_lines *lines, const char *cause, const char *advice) {
  return JO_FAIL(JO_INVALID, "%s, line %lld: %s; %s", lines->name, (long long)lines->number, cause,
                 advice);
}

/* A pipe cannot tell how much it has given, and is let through. */
static jo_status check_expansion(const jo_lines *lines) {
  int64_t unpacked = gztell(lines->file);
  if (unpacked <= HARMLESS_BYTES && lines->number <= HARMLESS_LINES) return JO_OK;
  int64_t packed = gzoffset(lines->file);
  if (packed < 0 || unpacked <= MOST_EXPANSION * packed) return JO_OK;
  return refuse(lines, "the gzip stream unpacks to over 500 times its size, as no text does",
                "if it is meant to, unpack it first");
}

/* zlib ignores what follows the last gzip member, as after `cat a.gz b.txt`. A member ends in its
 * size, and four bytes of text spell at least 160 MiB. */
static bool ends_in_other_bytes(const jo_lines *lines) {
  uint32_t stated = 0;
  struct stat status;
  return !lines->typed && !gzdirect(lines->file) && fstat(lines->descriptor, &status) == 0 &&
         pread(lines->descriptor, &stated, sizeof stated, status.st_size - 4) == sizeof stated &&
         le32toh(stated) > gztell(lines->file);
}

/* Moves the unfinished line to the front of the buffer and reads more behind it. */
static jo_status refill(jo_lines *lines) {
  JO_TRY(jo_interrupt_poll());
  jo_bytes *buffer = &lines->buffer;
  JO_TRY(jo_bytes_reserve(buffer, CHUNK_BYTES));
  char *text = buffer->data;
  buffer->size -= lines->start;
  if (lines->start > 0) memmove(text, text + lines->start, buffer->size);
  lines->start = 0;

  /* zlib waits for a whole chunk, which someone at a terminal never sends. */
  ssize_t got = lines->typed ? read(STDIN_FILENO, text + buffer->size, CHUNK_BYTES)
                             : gzread(lines->file, text + buffer->size, CHUNK_BYTES);
  if (got > 0) {
    buffer->size += (size_t)got;
    return check_expansion(lines);
  }
  JO_TRY(jo_interrupt_poll());
  int fault = Z_OK;
  gzerror(lines->file, &fault);
  if (fault == Z_MEM_ERROR) return JO_OUT_OF_MEMORY();
  if (fault == Z_BUF_ERROR) return refuse(lines, "the gzip stream is cut short", "fetch it again");
  if (fault == Z_DATA_ERROR) return refuse(lines, "the gzip stream is damaged", "fetch it again");
  if (got < 0) return JO_FILE_FAIL("read", lines->name);
  if (ends_in_other_bytes(lines))
    return refuse(lines, "other bytes follow the gzip stream", "unpack each part, then join them");
  lines->ended = true;
  return JO_OK;
}

static bool starts_with(jo_span text, const char *mark) {
  size_t size = strlen(mark);
  return (size_t)text.size >= size && memcmp(text.bytes, mark, size) == 0;
}

/* The bytes up to the line's end or the file's; past the limit, only some of them. */
static jo_status find_line(jo_lines *lines, jo_span *line, bool *has_newline) {
  if (!lines->buffer.data) JO_TRY(refill(lines));
  for (size_t searched = 0;;) {
    const char *text = (const char *)lines->buffer.data + lines->start;
    size_t size = lines->buffer.size - lines->start;
    const char *newline = memchr(text + searched, lines->end, size - searched);
    if (newline || lines->ended || size > JO_MAX_LINE_BYTES + CHUNK_BYTES) {
      *has_newline = newline != NULL;
      *line = (jo_span){text, newline ? newline - text : (int64_t)size};
      lines->start += (size_t)line->size + *has_newline;
      return JO_OK;
    }
    searched = size;
    JO_TRY(refill(lines));
  }
}

jo_status jo_lines_next(jo_lines *lines, jo_span *line) {
  bool first = ++lines->number == 1;
  bool has_newline = false;
  jo_span text = {0};
  JO_TRY(find_line(lines, &text, &has_newline));
  if (first && !has_newline && lines->is_table) {
    lines->end = '\r';
    lines->start = 0;
    JO_TRY(find_line(lines, &text, &has_newline));
  }
  if (first && (starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF")))
    return refuse(lines, "the file is UTF-16 or UTF-32", "save it as UTF-8");
  if (first && starts_with(text, "\xEF\xBB\xBF")) text = (jo_span){text.bytes + 3, text.size - 3};
  if (text.size == 0 && !has_newline) {
    *line = (jo_span){0};
    return JO_OK;
  }

  while (text.size > 0 && text.bytes[text.size - 1] == '\r') text.size--;
  if (jo_bytes_check_text(text.bytes, text.size < JO_MAX_LINE_BYTES ? text.size : 0) != JO_OK)
    return refuse(lines, jo_last_error(), "save the file as UTF-8, plain or gzip");
  if (first && !has_newline && memchr(text.bytes, '\r', (size_t)text.size))
    return refuse(lines, "the file has carriage returns but no line feed", "end lines with LF");
  if (text.size >= JO_MAX_LINE_BYTES)
    return refuse(lines, "the line is 16 MiB or longer", "put one sentence on each line");
  *line = text;
  return JO_OK;
}

jo_status jo_lines_chunk(jo_lines *lines, jo_span *chunk) {
  if (lines->number == 0) lines->number = 1;
  JO_TRY(refill(lines));
  *chunk = (jo_span){lines->buffer.data, (int64_t)lines->buffer.size};
  lines->start = lines->buffer.size;
  for (int64_t at = 0; at < chunk->size; at++) lines->number += chunk->bytes[at] == '\n';
  return JO_OK;
}
