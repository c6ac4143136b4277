/* Jupyter's wire format: frames, signatures, and the checks that every message must pass. */
#include "core/notebook/server_internal.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

static const char DELIMITER[] = "<IDS|MSG>";

/* The frames after the delimiter. The signature covers the other four. */
enum { SIGNATURE = 1, HEADER, PARENT_HEADER, METADATA, CONTENT };

/* Further frames could only be buffers, which no request that is answered here has. */
enum { MOST_FRAMES = 32 };

static GPtrArray *new_frames(void) {
  return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

static void add_text(GPtrArray *frames, const char *text) {
  g_ptr_array_add(frames, g_bytes_new(text, strlen(text)));
}

static jo_span frame_at(const GPtrArray *frames, guint index) {
  gsize size = 0;
  const char *bytes = g_bytes_get_data(frames->pdata[index], &size);
  return (jo_span){bytes ? bytes : "", (int64_t)size};
}

GPtrArray *jo_wire_read(void *socket) {
  GPtrArray *frames = new_frames();
  zmq_msg_t frame;
  zmq_msg_init(&frame);
  for (bool more = true; more;) {
    if (zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT) < 0) {
      more = errno == EINTR;
      continue;
    }
    if (frames->len < MOST_FRAMES)
      g_ptr_array_add(frames, g_bytes_new(zmq_msg_data(&frame), zmq_msg_size(&frame)));
    more = zmq_msg_more(&frame);
  }
  zmq_msg_close(&frame);
  return frames;
}

/* These kinds of socket never wait, and fail only when the context ends. */
void jo_wire_write(void *socket, const GPtrArray *frames) {
  for (guint i = 0; i < frames->len; i++) {
    jo_span frame = frame_at(frames, i);
    int flags = i + 1 < frames->len ? ZMQ_SNDMORE : 0;
    while (zmq_send(socket, frame.bytes, frame.size, flags) < 0 && errno == EINTR) continue;
  }
}

static char *signature_of(const jo_server *server, const GPtrArray *frames, guint delimiter) {
  g_autoptr(GHmac) signer = g_hmac_copy(server->signer);
  for (guint part = HEADER; part <= CONTENT; part++) {
    jo_span frame = frame_at(frames, delimiter + part);
    g_hmac_update(signer, (const guchar *)frame.bytes, frame.size);
  }
  return g_strdup(g_hmac_get_string(signer));
}

/* The time taken does not tell how much of a guess was right. GLib has no such function. */
static bool equal_in_constant_time(jo_span given, const char *expected) {
  if ((size_t)given.size != strlen(expected)) return false;
  volatile unsigned char difference = 0;
  for (int64_t i = 0; i < given.size; i++) difference |= given.bytes[i] ^ expected[i];
  return difference == 0;
}

static bool is_first_use(jo_server *server, const char *signature) {
  g_mutex_lock(&server->lock);
  bool first = g_hash_table_add(server->signatures_seen, g_strdup(signature));
  g_mutex_unlock(&server->lock);
  return first;
}

static bool is_delimiter(jo_span frame) {
  return frame.size == sizeof DELIMITER - 1 && memcmp(frame.bytes, DELIMITER, frame.size) == 0;
}

/* Fills in the message from its frames, or gives why it must be dropped. Nothing is parsed before
 * the signature has been checked. */
static const char *admit(jo_server *server, jo_message *message) {
  const GPtrArray *frames = message->frames;
  guint at = 0;
  while (at < frames->len && !is_delimiter(frame_at(frames, at))) at++;
  if (at + CONTENT >= frames->len) return "lacks frames";
  message->delimiter = at;

  g_autofree char *expected = signature_of(server, frames, at);
  if (!equal_in_constant_time(frame_at(frames, at + SIGNATURE), expected))
    return "has a wrong signature";
  if (!is_first_use(server, expected)) return "was sent before";

  jo_span text = frame_at(frames, at + HEADER);
  json_auto_t *header = json_loadb(text.bytes, text.size, 0, NULL);
  message->type = g_strdup(json_string_value(json_object_get(header, "msg_type")));
  return message->type ? NULL : "has no type";
}

jo_message *jo_wire_receive(jo_server *server, jo_channel channel) {
  jo_message *message = g_atomic_rc_box_new0(jo_message);
  message->frames = jo_wire_read(server->sockets[channel]);
  const char *flaw = admit(server, message);
  if (!flaw) return message;
  dprintf(server->streams[JO_CAPTURED_ERROR].former, "jostle: dropped a message that %s\n", flaw);
  jo_message_release(message);
  return NULL;
}

static char *new_header(const jo_server *server, const char *type) {
  g_autofree char *id = g_uuid_string_random();
  g_autoptr(GDateTime) now = g_date_time_new_now_utc();
  g_autofree char *date = g_date_time_format_iso8601(now);
  json_auto_t *header =
      json_pack("{ssssssssssss}", "msg_id", id, "session", server->session, "username", "kernel",
                "date", date, "msg_type", type, "version", "5.3");
  return json_dumps(header, JSON_COMPACT);
}

void jo_wire_send(jo_server *server, jo_channel channel, const jo_message *parent, const char *type,
                  const char *content) {
  JO_FREED char *header = new_header(server, type);
  if (!header || !content) return; /* Jansson ran out of memory. */
  g_autoptr(GPtrArray) frames = new_frames();
  if (channel == JO_IOPUB) add_text(frames, type);
  for (guint i = 0; channel != JO_IOPUB && i < parent->delimiter; i++)
    g_ptr_array_add(frames, g_bytes_ref(parent->frames->pdata[i]));
  guint delimiter = frames->len;
  add_text(frames, DELIMITER);
  add_text(frames, "");
  add_text(frames, header);
  g_ptr_array_add(frames, g_bytes_ref(parent->frames->pdata[parent->delimiter + HEADER]));
  add_text(frames, "{}");
  add_text(frames, content);

  char *signature = signature_of(server, frames, delimiter);
  g_bytes_unref(frames->pdata[delimiter + SIGNATURE]);
  frames->pdata[delimiter + SIGNATURE] = g_bytes_new_take(signature, strlen(signature));
  jo_wire_write(server->sockets[channel], frames);
}

jo_message *jo_message_retain(const jo_message *message) {
  return message ? g_atomic_rc_box_acquire((jo_message *)message) : NULL;
}

static void clear_message(void *message) {
  g_ptr_array_unref(((jo_message *)message)->frames);
  g_free(((jo_message *)message)->type);
}

void jo_message_release(jo_message *message) {
  if (message) g_atomic_rc_box_release_full(message, clear_message);
}

const char *jo_message_type(const jo_message *message) { return message->type; }

jo_span jo_message_content(const jo_message *message) {
  return frame_at(message->frames, message->delimiter + CONTENT);
}
