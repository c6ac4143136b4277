/* Where time goes: each kernel's calls, seconds and arithmetic, by scope. A scope is a number that
 * the caller gives a meaning, such as an ingredient. */
#ifndef JO_PROFILE_H
#define JO_PROFILE_H

#include "kernels/backend.h"

enum { JO_PROFILE_SCOPES = 64, JO_PROFILE_OPS = 48 };

typedef struct {
  const char *name; /* NULL past a scope's last */
  double calls, seconds, flops;
} jo_profiled_op;

typedef struct {
  double seconds; /* of the clock, in kernels or not */
  jo_profiled_op ops[JO_PROFILE_OPS];
} jo_profiled_scope;

/* Starting forgets what was measured. Returns the previous setting. */
bool jo_profile_set(bool on);

/* Charges what follows to `scope`, from 0 to JO_PROFILE_SCOPES - 1. Returns the previous one. */
int jo_profile_enter(int scope);

/* What was measured, by scope. */
const jo_profiled_scope *jo_profile_results(void);

#ifndef JO_FFI
extern bool jo_profiling;

int jo_profile_scope(void);

/* These two stand around a kernel. The second waits for the device, and passes `status` on. */
void jo_profile_begin(void);
jo_status jo_profile_end(const jo_backend *backend, const char *name, double flops,
                         jo_status status);
#endif

#endif
