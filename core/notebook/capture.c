/* Standard output and error as stream messages. The descriptors themselves are redirected, which
 * also catches what C libraries and child processes write. */
#include "core/io/files.h"
#include "core/notebook/server_internal.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

/* One read empties a pipe of this size, and a writer waits when it is full. */
enum { PIPE_BYTES = 1 << 16 };

static const int DESCRIPTORS[JO_CAPTURED_STREAMS] = {STDOUT_FILENO, STDERR_FILENO};
static const char *const NAMES[JO_CAPTURED_STREAMS] = {"stdout", "stderr"};

static jo_status redirect(jo_captured *stream, int descriptor, const char *name) {
  int ends[2];
  stream->former = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (stream->former < 0 || pipe2(ends, O_CLOEXEC) != 0) return JO_FILE_FAIL("capture", name);
  stream->pipe = ends[0];
  fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  dup2(ends[1], descriptor);
  close(ends[1]);
  return JO_OK;
}

jo_status jo_capture_start(jo_server *server) {
  /* Nobody types at a kernel, so a child that reads must not wait. */
  if (!freopen("/dev/null", "r", stdin)) return JO_FILE_FAIL("read", "/dev/null");
  fflush(stdout);
  /* A line that is still being written shows too. */
  setvbuf(stdout, NULL, _IONBF, 0);
  for (int i = 0; i < JO_CAPTURED_STREAMS; i++)
    JO_TRY(redirect(&server->streams[i], DESCRIPTORS[i], NAMES[i]));
  return JO_OK;
}

void jo_capture_stop(jo_server *server) {
  for (int i = 0; i < JO_CAPTURED_STREAMS; i++) {
    jo_captured *stream = &server->streams[i];
    if (stream->pipe >= 0) {
      dup2(stream->former, DESCRIPTORS[i]);
      close(stream->pipe);
    }
    if (stream->former >= 0) close(stream->former);
  }
  /* An interrupt may have ended a write to a full pipe. */
  clearerr(stdout);
}

/* The bytes at the end of `text` that begin a character and do not finish it. */
static size_t unfinished_end(const char *text, size_t size) {
  const char *last = g_utf8_find_prev_char(text, text + size);
  size_t length = last ? text + size - last : 0;
  bool cut = last && length < 4 && g_utf8_get_char_validated(last, length) == (gunichar)-2;
  return cut ? length : 0;
}

static void publish(jo_server *server, jo_captured *stream, const char *name, bool whole) {
  char bytes[sizeof stream->cut + PIPE_BYTES];
  memcpy(bytes, stream->cut, stream->cut_size);
  ssize_t count = read(stream->pipe, bytes + stream->cut_size, PIPE_BYTES);
  size_t size = stream->cut_size + MAX(count, 0);
  stream->cut_size = whole ? 0 : unfinished_end(bytes, size);
  size -= stream->cut_size;
  memcpy(stream->cut, bytes + size, stream->cut_size);
  if (size == 0 || !server->cause) return;

  g_autofree char *text = g_utf8_make_valid(bytes, size);
  json_auto_t *fields = json_pack("{ssss}", "name", name, "text", text);
  JO_FREED char *content = json_dumps(fields, JSON_COMPACT);
  jo_wire_send(server, JO_IOPUB, server->cause, "stream", content);
}

void jo_capture_publish(jo_server *server, bool whole) {
  g_mutex_lock(&server->lock);
  for (int i = 0; i < JO_CAPTURED_STREAMS; i++)
    publish(server, &server->streams[i], NAMES[i], whole);
  g_mutex_unlock(&server->lock);
}

void jo_capture_flush(jo_server *server) {
  fflush(stdout);
  fflush(stderr);
  jo_capture_publish(server, true);
}

void jo_server_attribute(jo_server *server, const jo_message *request) {
  jo_capture_flush(server);
  g_mutex_lock(&server->lock);
  jo_message_release(server->cause);
  server->cause = jo_message_retain(request);
  g_mutex_unlock(&server->lock);
}
