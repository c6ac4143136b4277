/* The sockets of a Jupyter kernel. A thread of its own echoes the heartbeat, answers the control
 * channel and publishes standard output and error, so all three go on while a cell computes. */
#ifndef JO_SERVER_H
#define JO_SERVER_H

#include "core/io/bytes.h"

typedef enum { JO_SHELL, JO_STDIN, JO_IOPUB, JO_CONTROL, JO_HEARTBEAT, JO_CHANNELS } jo_channel;

typedef struct {
  const char *addresses[JO_CHANNELS];
  const char *key;
  int32_t hash_bits;       /* of the HMAC's SHA-2: 256, 384 or 512 */
  const char *kernel_info; /* the content of that reply, as JSON */
  bool ends_with_parent;
} jo_server_settings;

typedef struct jo_server jo_server;
typedef struct jo_message jo_message;

/* Takes over the three standard streams until it is closed. What it drops, it notes on the former
 * standard error. */
jo_status jo_server_open(jo_server **server, const jo_server_settings *settings);
void jo_server_close(jo_server *server);

/* Whether a shutdown was asked for. The request also raises SIGINT, to end a running cell. */
bool jo_server_stopping(jo_server *server);

/* The next request on JO_SHELL that is rightly signed, new, and left for the caller to answer; NULL
 * if none came in time. The wait forgets an interrupt, as no cell runs. */
jo_status jo_server_receive(jo_message **message, jo_server *server, int32_t milliseconds);
void jo_message_release(jo_message *message);
const char *jo_message_type(const jo_message *message);
jo_span jo_message_content(const jo_message *message);

/* Publishes the output so far, then sends JSON `content` on JO_SHELL or JO_IOPUB. */
void jo_server_send(jo_server *server, jo_channel channel, const jo_message *parent,
                    const char *type, const char *content);

/* From now on, output is published as caused by `request`; with NULL, it is discarded. */
void jo_server_attribute(jo_server *server, const jo_message *request);

#endif
