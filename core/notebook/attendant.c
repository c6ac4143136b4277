/* The thread that attends to the front end while Lua is busy. */
#include "core/notebook/server_internal.h"

#include <errno.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

/* Output is gathered for this long. With a pipeful each time, an endless loop that prints stays
 * under Jupyter's limits of a megabyte and a thousand messages a second. */
enum { GATHER_MILLISECONDS = 80, PARENT_CHECK_MILLISECONDS = 1000 };

enum { HEARTBEAT, CONTROL, FIRST_PIPE, WAITS = FIRST_PIPE + JO_CAPTURED_STREAMS };

static void publish_status(jo_server *server, const jo_message *request, const char *content) {
  g_mutex_lock(&server->lock);
  jo_wire_send(server, JO_IOPUB, request, "status", content);
  g_mutex_unlock(&server->lock);
}

static void reply(jo_server *server, jo_channel channel, const jo_message *request,
                  const char *type, const char *content) {
  publish_status(server, request, "{\"execution_state\":\"busy\"}");
  jo_wire_send(server, channel, request, type, content);
  publish_status(server, request, "{\"execution_state\":\"idle\"}");
}

static void stop(jo_server *server) {
  if (!atomic_exchange(&server->stopping, true)) kill(getpid(), SIGINT);
}

static const char *shutdown_reply(const jo_message *request) {
  jo_span text = jo_message_content(request);
  json_auto_t *content = json_loadb(text.bytes, text.size, 0, NULL);
  return json_is_true(json_object_get(content, "restart"))
             ? "{\"status\":\"ok\",\"restart\":true}"
             : "{\"status\":\"ok\",\"restart\":false}";
}

bool jo_attendant_answer(jo_server *server, jo_channel channel, const jo_message *request) {
  if (strcmp(request->type, "kernel_info_request") == 0) {
    reply(server, channel, request, "kernel_info_reply", server->kernel_info);
  } else if (strcmp(request->type, "interrupt_request") == 0) {
    /* Jupyter gives a kernel a process group of its own, which holds a cell's commands too. */
    kill(getpgrp() == getpid() ? -getpid() : getpid(), SIGINT);
    reply(server, channel, request, "interrupt_reply", "{\"status\":\"ok\"}");
  } else if (strcmp(request->type, "shutdown_request") == 0) {
    reply(server, channel, request, "shutdown_reply", shutdown_reply(request));
    stop(server);
  } else {
    return false;
  }
  return true;
}

static void echo_heartbeat(void *socket) {
  g_autoptr(GPtrArray) frames = jo_wire_read(socket);
  jo_wire_write(socket, frames);
}

static void answer_control(jo_server *server) {
  jo_message *request = jo_wire_receive(server, JO_CONTROL);
  if (request) jo_attendant_answer(server, JO_CONTROL, request);
  jo_message_release(request);
}

static int64_t milliseconds_now(void) { return g_get_monotonic_time() / 1000; }

void *jo_attendant_run(void *argument) {
  jo_server *server = argument;
  int64_t output_due = 0; /* 0 while none is being gathered */
  for (;;) {
    zmq_pollitem_t waits[WAITS] = {
        [HEARTBEAT] = {.socket = server->sockets[JO_HEARTBEAT], .events = ZMQ_POLLIN},
        [CONTROL] = {.socket = server->sockets[JO_CONTROL], .events = ZMQ_POLLIN},
        {.fd = server->streams[JO_CAPTURED_OUTPUT].pipe, .events = ZMQ_POLLIN},
        {.fd = server->streams[JO_CAPTURED_ERROR].pipe, .events = ZMQ_POLLIN},
    };
    long patience = output_due ? output_due - milliseconds_now() : PARENT_CHECK_MILLISECONDS;
    if (zmq_poll(waits, output_due ? FIRST_PIPE : WAITS, MAX(patience, 0)) < 0 && errno == ETERM)
      return NULL;

    if (waits[HEARTBEAT].revents) echo_heartbeat(server->sockets[JO_HEARTBEAT]);
    if (waits[CONTROL].revents) answer_control(server);
    if (waits[FIRST_PIPE].revents || waits[FIRST_PIPE + 1].revents) {
      output_due = milliseconds_now() + GATHER_MILLISECONDS;
    } else if (output_due && milliseconds_now() >= output_due) {
      jo_capture_publish(server, false);
      output_due = 0;
    }
    if (server->parent && getppid() != server->parent) stop(server);
  }
}
