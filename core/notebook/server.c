#include "core/notebook/server_internal.h"
#include "core/tensor/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

/* A message that does not fit a socket's queue is lost, and so the queues are long. */
static const int QUEUED_MESSAGES = 100000, LINGER_MILLISECONDS = 1000;
static const int64_t MOST_FRAME_BYTES = 128 << 20;

static jo_status listen_on(jo_server *server, jo_channel channel, const char *address) {
  void *socket = zmq_socket(server->context, channel == JO_IOPUB ? ZMQ_PUB : ZMQ_ROUTER);
  server->sockets[channel] = socket;
  int yes = 1;
  int ipv6 = strchr(address, '[') != NULL;
  if (socket) {
    zmq_setsockopt(socket, ZMQ_SNDHWM, &QUEUED_MESSAGES, sizeof QUEUED_MESSAGES);
    zmq_setsockopt(socket, ZMQ_LINGER, &LINGER_MILLISECONDS, sizeof LINGER_MILLISECONDS);
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &MOST_FRAME_BYTES, sizeof MOST_FRAME_BYTES);
    zmq_setsockopt(socket, ZMQ_IPV6, &ipv6, sizeof ipv6);
    /* A page that is loaded again connects under its old name. */
    if (channel != JO_IOPUB) zmq_setsockopt(socket, ZMQ_ROUTER_HANDOVER, &yes, sizeof yes);
    if (zmq_bind(socket, address) == 0) return JO_OK;
  }
  return JO_FAIL(JO_IO_ERROR, "cannot listen on %s: %s", address, zmq_strerror(errno));
}

/* Signals are for the thread that runs Lua. */
static void start_attendant(jo_server *server) {
  sigset_t all;
  sigset_t former;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &former);
  server->attendant = g_thread_new("attendant", jo_attendant_run, server);
  pthread_sigmask(SIG_SETMASK, &former, NULL);
}

static jo_status start(jo_server *server, const jo_server_settings *settings) {
  for (jo_channel channel = 0; channel < JO_CHANNELS; channel++)
    JO_TRY(listen_on(server, channel, settings->addresses[channel]));
  JO_TRY(jo_capture_start(server));
  start_attendant(server);
  return JO_OK;
}

static GChecksumType hash_of(int32_t bits) {
  if (bits == 512) return G_CHECKSUM_SHA512;
  return bits == 384 ? G_CHECKSUM_SHA384 : G_CHECKSUM_SHA256;
}

jo_status jo_server_open(jo_server **server, const jo_server_settings *settings) {
  jo_server *made = g_new0(jo_server, 1);
  made->context = zmq_ctx_new();
  made->signer = g_hmac_new(hash_of(settings->hash_bits), (const guchar *)settings->key,
                            strlen(settings->key));
  made->session = g_uuid_string_random();
  made->kernel_info = g_strdup(settings->kernel_info);
  made->parent = settings->ends_with_parent ? getppid() : 0;
  made->signatures_seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_mutex_init(&made->lock);
  for (int i = 0; i < JO_CAPTURED_STREAMS; i++)
    made->streams[i] = (jo_captured){.pipe = -1, .former = -1};
  jo_status status = start(made, settings);
  if (status == JO_OK)
    *server = made;
  else
    jo_server_close(made);
  return status;
}

void jo_server_close(jo_server *server) {
  if (server->attendant) jo_capture_flush(server);
  zmq_ctx_shutdown(server->context);
  if (server->attendant) g_thread_join(server->attendant);
  jo_capture_stop(server);
  for (jo_channel channel = 0; channel < JO_CHANNELS; channel++)
    zmq_close(server->sockets[channel]);
  while (zmq_ctx_term(server->context) != 0 && errno == EINTR) continue;
  jo_message_release(server->cause);
  g_hash_table_unref(server->signatures_seen);
  g_mutex_clear(&server->lock);
  g_hmac_unref(server->signer);
  g_free(server->session);
  g_free(server->kernel_info);
  g_free(server);
}

bool jo_server_stopping(jo_server *server) { return atomic_load(&server->stopping); }

static void forget_interrupt(void) {
  bool held = jo_interrupt_hold(false);
  (void)jo_interrupt_poll();
  jo_interrupt_hold(held);
}

jo_status jo_server_receive(jo_message **message, jo_server *server, int32_t milliseconds) {
  *message = NULL;
  zmq_pollitem_t wait = {.socket = server->sockets[JO_SHELL], .events = ZMQ_POLLIN};
  while (!*message && !jo_server_stopping(server)) {
    int ready = zmq_poll(&wait, 1, milliseconds);
    if (ready < 0 && errno != EINTR)
      return JO_FAIL(JO_IO_ERROR, "cannot wait for the notebook: %s", zmq_strerror(errno));
    forget_interrupt();
    if (ready <= 0) break;
    *message = jo_wire_receive(server, JO_SHELL);
    if (*message && jo_attendant_answer(server, JO_SHELL, *message))
      g_clear_pointer(message, jo_message_release);
  }
  return JO_OK;
}

void jo_server_send(jo_server *server, jo_channel channel, const jo_message *parent,
                    const char *type, const char *content) {
  jo_capture_flush(server);
  g_mutex_lock(&server->lock);
  jo_wire_send(server, channel, parent, type, content);
  g_mutex_unlock(&server->lock);
}
