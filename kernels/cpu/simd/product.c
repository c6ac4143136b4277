/* Matrix products: the choice of method. */
#include "kernels/cpu/simd/product.h"
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/rows.h"
#include "kernels/cpu/simd/tiles.h"

enum {
  FEW_ROWS_BESIDE_ONEDNN = 64,
  FEW_ROWS_BESIDE_BF16 = 8,
  MULTIPLICATIONS_PER_COPY = 8,
  LEAST_FOR_ONEDNN = 1 << 20 /* multiplications */
};

/* From AVX2 on the tiles here beat oneDNN. For older x86 it has code tuned to each processor. */
#if defined(__x86_64__) && !defined(__AVX2__)
enum { FP32_BY_ONEDNN = true };
#else
enum { FP32_BY_ONEDNN = false };
#endif

/* With k = 0, only the bias is left. */
static void empty_product(const jo_product *p) {
  for (int64_t at = 0; at < p->m * p->n; at++) {
    float value = 0;
    if (p->accumulate) load_floats(&value, p->c, p->output_dtype, at, 1);
    if (p->bias) value += p->bias[at % p->n];
    store_floats(p->c, p->output_dtype, at, &value, 1);
  }
}

static bool native_bf16(void) { return HAS_PAIRED_TILES && jo_onednn_native_bf16(); }

/* Where the depth runs along an operand's rows, pairs are moved as floats. An odd depth would put
 * one across two rows, and a view may start half way through a float. */
static bool has_whole_pairs(const jo_product *p) {
  if (p->transpose_a && !p->transpose_b) return true;
  return p->k % 2 == 0 && ((uintptr_t)p->a | (uintptr_t)p->b) % sizeof(float) == 0;
}

static jo_status product(const jo_product *p) {
  int64_t multiplications = p->m * p->n * p->k;
  if (multiplications == 0) {
    empty_product(p);
    return JO_OK;
  }
  int parts = jo_cpu_parts(p->n * p->k + multiplications / MULTIPLICATIONS_PER_COPY);
  bool native = p->input_dtype == JO_BF16 && native_bf16();
  bool paired = native && has_whole_pairs(p);
  bool onednn_leads =
      native ? !paired || jo_onednn_has_amx() : FP32_BY_ONEDNN && p->input_dtype == JO_F32;
  bool by_onednn = onednn_leads && multiplications >= LEAST_FOR_ONEDNN;
  int64_t few = native ? FEW_ROWS_BESIDE_BF16 : by_onednn ? FEW_ROWS_BESIDE_ONEDNN : FEW_ROWS;
  if (!p->transpose_a && p->transpose_b && p->m <= few && p->m < p->n)
    return thin_product(p, parts);
  jo_status status = by_onednn ? jo_onednn_product(p) : JO_INVALID;
  return status == JO_INVALID ? packed_product(p, parts, paired) : status;
}

void PER_SET(install_product)(jo_backend *table) {
  table->native_bf16 = native_bf16;
  table->product = product;
}
