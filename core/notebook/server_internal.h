/* What the server's files share. */
#ifndef JO_SERVER_INTERNAL_H
#define JO_SERVER_INTERNAL_H

#include "core/notebook/server.h"

#include <glib.h>
#include <stdatomic.h>
#include <sys/types.h>

/* Standard output or error, turned into a pipe. */
typedef struct {
  int pipe, former;
  char cut[4]; /* the start of a character whose rest is not yet read */
  size_t cut_size;
} jo_captured;

enum { JO_CAPTURED_OUTPUT, JO_CAPTURED_ERROR, JO_CAPTURED_STREAMS };

struct jo_server {
  void *context, *sockets[JO_CHANNELS];
  GHmac *signer;
  char *session, *kernel_info;
  pid_t parent; /* 0 unless the server ends with it */
  GThread *attendant;
  atomic_bool stopping;

  GMutex lock; /* guards the JO_IOPUB socket and all below */
  GHashTable *signatures_seen;
  jo_captured streams[JO_CAPTURED_STREAMS];
  jo_message *cause; /* of the output */
};

struct jo_message {
  GPtrArray *frames; /* of GBytes: the way back, the delimiter, the signature and the parts */
  guint delimiter;
  char *type;
};

/* The frames of the message that waits on a socket; none if none does. */
GPtrArray *jo_wire_read(void *socket);
void jo_wire_write(void *socket, const GPtrArray *frames);

/* Reads a message, and gives NULL if it had to be dropped. */
jo_message *jo_wire_receive(jo_server *server, jo_channel channel);
/* For JO_IOPUB, the caller holds the lock. */
void jo_wire_send(jo_server *server, jo_channel channel, const jo_message *parent, const char *type,
                  const char *content);
jo_message *jo_message_retain(const jo_message *message);

jo_status jo_capture_start(jo_server *server);
void jo_capture_stop(jo_server *server);
/* Publishes what the pipes hold. Unless `whole`, half a character waits for its rest. */
void jo_capture_publish(jo_server *server, bool whole);
/* Publishes all that the calling thread has written. */
void jo_capture_flush(jo_server *server);

/* Answers a request that needs no Lua, and gives false for any other. */
bool jo_attendant_answer(jo_server *server, jo_channel channel, const jo_message *request);
/* The function of the thread, whose argument is the server. It ends when the context is shut down.
 */
void *jo_attendant_run(void *argument);

#endif
