#include "core/analysis/subsequence.h"

jo_status jo_common_subsequence(int32_t *partners, const int32_t *first, int32_t first_count,
                                const int32_t *second, int32_t second_count) {
  JO_FREED int32_t *lengths = NULL; /* one row of the table, overwritten by the next */
  JO_FREED bool *skips_second = NULL;
  JO_TRY(JO_ALLOCATE(lengths, second_count + 1));
  JO_TRY(JO_ALLOCATE(skips_second, (int64_t)first_count * second_count + 1));

  for (int64_t i = 0; i < first_count; i++) {
    int32_t diagonal = 0, left = 0;
    for (int64_t j = 0; j < second_count; j++) {
      int32_t above = lengths[j], longer = left > above ? left : above;
      skips_second[i * second_count + j] = left > above;
      lengths[j] = left = first[i] == second[j] ? diagonal + 1 : longer;
      diagonal = above;
    }
    partners[i] = -1;
  }
  for (int64_t i = first_count - 1, j = second_count - 1; i >= 0 && j >= 0;) {
    if (first[i] == second[j]) {
      partners[i--] = j--;
    } else if (skips_second[i * second_count + j]) {
      j--;
    } else {
      i--;
    }
  }
  return JO_OK;
}
