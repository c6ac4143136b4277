#include "core/tensor/profile.h"

#include <omp.h>
#include <string.h>

bool jo_profiling;

static jo_profiled_scope scopes[JO_PROFILE_SCOPES];
static int current;
static double entered, began;

static void charge_current_scope(void) {
  double now = omp_get_wtime();
  if (jo_profiling) scopes[current].seconds += now - entered;
  entered = now;
}

bool jo_profile_set(bool on) {
  bool previous = jo_profiling;
  if (on) memset(scopes, 0, sizeof scopes);
  charge_current_scope();
  current = 0;
  jo_profiling = on;
  return previous;
}

int jo_profile_enter(int scope) {
  int previous = current;
  if (!jo_profiling || scope == current || scope < 0 || scope >= JO_PROFILE_SCOPES) return previous;
  charge_current_scope();
  current = scope;
  return previous;
}

int jo_profile_scope(void) { return current; }

const jo_profiled_scope *jo_profile_results(void) { return scopes; }

void jo_profile_begin(void) { began = omp_get_wtime(); }

jo_status jo_profile_end(const jo_backend *backend, const char *name, double flops,
                         jo_status status) {
  if (status == JO_OK) status = backend->wait();
  jo_profiled_op *op = scopes[current].ops, *last = op + JO_PROFILE_OPS - 1;
  while (op < last && op->name && strcmp(op->name, name) != 0) op++;
  op->name = op < last ? name : "others";
  op->calls++;
  op->seconds += omp_get_wtime() - began;
  op->flops += flops;
  return status;
}
