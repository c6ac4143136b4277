/* Line editing, history and completion for the prompt: the Lua module "jostle.readline". */
#include "core/host/host.h"
#include "core/tensor/interrupt.h"

#include <lauxlib.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

enum { PROMPT_ARGUMENT = 1, COMPLETER_ARGUMENT = 2, MATCHES = 3 };
enum { HISTORY_FILE_LINES = 10000, SIGNAL_CHECK_MILLISECONDS = 200 };

/* Readline's callbacks take no context. */
static struct {
  lua_State *lua;
  char *line;
  bool ended;
} reading;

static void accept_line(char *line) {
  reading.line = line;
  reading.ended = true;
  rl_callback_handler_remove();
}

/* Asks the completer, whose list stays on the stack until the next Tab. Readline takes the word to
 * start after the nearest of the characters that this returns. */
static char *find_word(void) {
  static char before_word[2];
  lua_State *lua = reading.lua;
  lua_settop(lua, COMPLETER_ARGUMENT);
  lua_pushvalue(lua, COMPLETER_ARGUMENT);
  lua_pushlstring(lua, rl_line_buffer, (size_t)rl_point);
  bool answered = lua_pcall(lua, 1, 2, 0) == 0;
  lua_Integer first = answered ? lua_tointeger(lua, -1) : 0;
  before_word[0] = '\0';
  if (first > 1 && first <= rl_point + 1) before_word[0] = rl_line_buffer[first - 2];
  return before_word;
}

static char *next_match(const char *word, int index) {
  (void)word;
  lua_rawgeti(reading.lua, MATCHES, index + 1);
  const char *match = lua_tostring(reading.lua, -1);
  char *copy = match ? strdup(match) : NULL;
  lua_pop(reading.lua, 1);
  return copy;
}

static char **complete(const char *word, int start, int end) {
  (void)start;
  (void)end;
  rl_attempted_completion_over = 1;
  rl_completion_suppress_append = 1;
  if (lua_isnil(reading.lua, MATCHES)) rl_insert_text("  ");
  return lua_istable(reading.lua, MATCHES) ? rl_completion_matches(word, next_match) : NULL;
}

static void abandon_line(void) {
  rl_free_line_state();
  rl_callback_sigcleanup();
  rl_callback_handler_remove();
  rl_crlf();
  host_discard_interrupt();
}

/* read(prompt, completer) gives a line, nil at the end of input, or false after Ctrl-C.
 * completer(text before the cursor) gives a list of matches and the first byte that they replace,
 * or nil to indent. */
static int read_line(lua_State *lua) {
  const char *prompt = luaL_checkstring(lua, PROMPT_ARGUMENT);
  luaL_checktype(lua, COMPLETER_ARGUMENT, LUA_TFUNCTION);
  reading.lua = lua;
  reading.ended = false;
  host_discard_interrupt();
  rl_callback_handler_install(prompt, accept_line);
  while (!reading.ended) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    bool ready = poll(&input, 1, SIGNAL_CHECK_MILLISECONDS) > 0;
    rl_check_signals();
    if (jo_interrupt_pending()) {
      abandon_line();
      lua_pushboolean(lua, false);
      return 1;
    }
    if (ready) rl_callback_read_char();
  }
  lua_pushstring(lua, reading.line);
  free(reading.line);
  return 1;
}

/* load_history(path) */
static int load_history(lua_State *lua) {
  const char *path = luaL_checkstring(lua, 1);
  history_truncate_file(path, HISTORY_FILE_LINES);
  read_history(path);
  return 0;
}

/* remember(entry, path?) also appends to the file at once, so that prompts can share it. */
static int remember(lua_State *lua) {
  const char *entry = luaL_checkstring(lua, 1);
  const char *path = luaL_optstring(lua, 2, NULL);
  const HIST_ENTRY *last = history_get(history_base + history_length - 1);
  if (last && strcmp(last->line, entry) == 0) return 0;
  add_history(entry);
  if (path && append_history(1, path) != 0) write_history(path);
  return 0;
}

int host_open_readline(lua_State *lua) {
  static const luaL_Reg functions[] = {
      {"read", read_line}, {"load_history", load_history}, {"remember", remember}, {NULL, NULL}};
  rl_readline_name = "jostle";
  rl_basic_quote_characters = "";
  rl_completion_word_break_hook = find_word;
  rl_attempted_completion_function = complete;
  rl_persistent_signal_handlers = 1;
  rl_change_environment = 0;
  /* Defaults, which ~/.inputrc may change. A tab in piped input is only a tab. */
  rl_variable_bind("disable-completion", isatty(STDIN_FILENO) ? "off" : "on");
  rl_variable_bind("show-all-if-unmodified", "on");
  rl_bind_keyseq("\\e[A", rl_history_search_backward);
  rl_bind_keyseq("\\e[B", rl_history_search_forward);
  /* Timestamps mark where an entry of several lines begins. */
  history_comment_char = '#';
  history_write_timestamps = 1;
  using_history();
  lua_newtable(lua);
  luaL_register(lua, NULL, functions);
  return 1;
}
