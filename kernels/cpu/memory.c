#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/cpu/runtime.h"

enum { HUGE_PAGE = 2 << 20 };

#ifdef __SANITIZE_ADDRESS__
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

/* Large blocks are mapped, so that releasing one always gives it back to the system.
 * AddressSanitizer watches the heap alone. */
static bool is_mapped(size_t bytes) { return !SANITIZED && bytes >= HUGE_PAGE; }

static void *map_on_huge_pages(size_t bytes) {
  if (bytes > INT64_MAX / 2) return NULL;
  size_t length = (size_t)round_up((int64_t)bytes, sysconf(_SC_PAGESIZE));
  char *wide =
      mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (wide == MAP_FAILED) return NULL;
  size_t lead = -(uintptr_t)wide % HUGE_PAGE;
  if (lead) munmap(wide, lead);
  munmap(wide + lead + length, HUGE_PAGE - lead);
  madvise(wide + lead, length, MADV_HUGEPAGE);
  return wide + lead;
}

jo_status jo_cpu_allocate(void **memory, size_t bytes) {
  if (is_mapped(bytes))
    *memory = map_on_huge_pages(bytes);
  else if (posix_memalign(memory, LINE_BYTES, bytes ? bytes : 1) != 0)
    *memory = NULL;
  if (*memory) return JO_OK;
  return jo_cpu_fail(JO_NO_MEMORY, "out of memory: the system refused %zu bytes", bytes);
}

void jo_cpu_release(void *memory, size_t bytes) {
  if (memory && is_mapped(bytes))
    munmap(memory, bytes);
  else
    free(memory);
}

bool jo_cpu_scratch(scratch *out, int parts, int64_t floats_each) {
  static void *block;
  static size_t held;
  int64_t stride = round_up(floats_each, LINE);
  size_t bytes = (size_t)(stride * parts) * sizeof(float);
  /* An exact fit lets the sanitizer see overruns. */
  if (!block || bytes > held || (SANITIZED && bytes != held)) {
    jo_cpu_release(block, held);
    /* On huge pages, packed blocks fall evenly over the cache's sets. */
    held = SANITIZED ? bytes : (size_t)round_up((int64_t)(bytes + bytes / 4) + 1, HUGE_PAGE);
    if (jo_cpu_allocate(&block, held) != JO_OK) return false;
  }
  *out = (scratch){block, stride};
  return true;
}
