/* Gradients added up across the processes, in buckets that leave while backward still runs. */
#ifndef JO_GRADIENTS_H
#define JO_GRADIENTS_H

#include "core/tensor/tensor.h"

typedef struct {
  jo_tensor *const *leaves; /* alike in every process, and best in the order backward ends them */
  int64_t count;
  int64_t bucket_bytes;
  int buckets, early; /* set by the call: how many left, and how many before backward ended */
} jo_reduction;

/* Runs backward from `loss`, unless it is NULL, and replaces each leaf's gradient with its sum over
 * the processes, all of which must call this. Buckets leave in one order whatever the tape holds,
 * with zeros for a missing gradient, and all leave even if backward fails. */
jo_status jo_reduce_gradients(jo_reduction *reduction, jo_tensor *loss);

#endif
