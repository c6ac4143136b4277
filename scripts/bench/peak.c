/* Prints the GFLOP/s of a loop of nothing but fp32 multiply-adds, on every thread. */
#include <omp.h>
#include <stdio.h>

#ifdef __AVX512F__
enum { BYTES = 64 };
#elif defined(__AVX__)
enum { BYTES = 32 };
#else
enum { BYTES = 16 };
#endif
enum { CHAINS = 12, REPEATS = 10000000, TRIALS = 10 };

typedef float vec __attribute__((vector_size(BYTES)));

static volatile float factor = 0.5F, sink;

static void spin(void) {
  const vec scale = factor - (vec){0};
  vec sums[CHAINS];
  for (int i = 0; i < CHAINS; i++) sums[i] = scale * (float)i;
  for (int repeat = 0; repeat < REPEATS; repeat++) {
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * scale + scale;
  }
  vec total = {0};
  for (int i = 0; i < CHAINS; i++) total += sums[i];
  for (size_t lane = 0; lane < BYTES / sizeof(float); lane++) sink += total[lane];
}

int main(void) {
  double best = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    double started = omp_get_wtime();
#pragma omp parallel
    spin();
    double flops = 2.0 * BYTES / sizeof(float) * CHAINS * REPEATS * omp_get_max_threads();
    double speed = flops / (omp_get_wtime() - started) / 1e9;
    if (speed > best) best = speed;
  }
  printf("%.1f\n", best);
}
