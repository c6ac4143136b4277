/* Tells the fuzzer whether an input took a new way through the C or the Lua, and ends the process
 * if one takes too long. It is linked into the library of `make fuzz` alone. */
#include <lauxlib.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>

#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

enum { EDGE_BITS = 16, EDGES = 1 << EDGE_BITS };

static uint8_t taken[EDGES];      /* how often, by this input */
static uint8_t magnitudes[EDGES]; /* a bit for each power of two of that count, over all inputs */
static _Thread_local uint32_t previous;

UNCHECKED static void reach(uint64_t place) {
  uint32_t current = (place * 0x9E3779B97F4A7C15U) >> (64 - EDGE_BITS);
  uint8_t *count = &taken[current ^ previous >> 1];
  *count += *count < UINT8_MAX;
  previous = current;
}

/* The compiler calls this in every basic block. */
UNCHECKED void __sanitizer_cov_trace_pc(void) { reach((uintptr_t)__builtin_return_address(0)); }

UNCHECKED static void on_line(lua_State *lua, lua_Debug *event) {
  lua_getinfo(lua, "S", event);
  reach(((uintptr_t)event->source << 12) + event->currentline);
}

static void allow_seconds(time_t seconds) {
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

/* start(seconds): SIGPROF ends the process after so much processor time. */
static int start(lua_State *lua) {
  memset(taken, 0, sizeof taken);
  previous = 0;
  allow_seconds(luaL_checkinteger(lua, 1));
  lua_sethook(lua, on_line, LUA_MASKLINE, 0);
  return 0;
}

/* stop(): whether anything since the start was new, and the number of edges ever taken. */
UNCHECKED static int stop(lua_State *lua) {
  lua_sethook(lua, NULL, 0, 0);
  allow_seconds(0);
  static int edges;
  int news = 0;
  for (int i = 0; i < EDGES; i++) {
    if (!taken[i]) continue;
    uint8_t magnitude = 0x80000000U >> __builtin_clz(taken[i]);
    edges += !magnitudes[i];
    news |= magnitude & ~magnitudes[i];
    magnitudes[i] |= magnitude;
  }
  lua_pushboolean(lua, news);
  lua_pushinteger(lua, edges);
  return 2;
}

int luaopen_coverage(lua_State *lua) {
  lua_newtable(lua);
  luaL_register(lua, NULL, (luaL_Reg[]){{"start", start}, {"stop", stop}, {NULL, NULL}});
  return 1;
}
