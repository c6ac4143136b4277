/* Refuses chosen allocations. The linker's --wrap sends those of Jostle's own code here, in a copy
 * of the library that only tests use. */
#include <atomic>
#include <cerrno>
#include <new>
#include <sys/mman.h>

namespace {

std::atomic<int> made;
int first_refused, last_refused;

bool refused() {
  int number = ++made;
  return number >= first_refused && number <= last_refused;
}

} // namespace

extern "C" {

/* Counts from 1 again, and gives the count so far. */
int refuse_allocations(int first, int last) {
  first_refused = first;
  last_refused = last;
  return made.exchange(0);
}

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size) { return refused() ? nullptr : __real_malloc(size); }

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size) {
  return refused() ? nullptr : __real_calloc(count, size);
}

void *__real_realloc(void *memory, size_t size);
void *__wrap_realloc(void *memory, size_t size) {
  return refused() ? nullptr : __real_realloc(memory, size);
}

int __real_posix_memalign(void **memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
  return refused() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

void *__real_mmap(void *at, size_t size, int access, int flags, int file, off_t offset);
void *__wrap_mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
  return refused() ? MAP_FAILED : __real_mmap(at, size, access, flags, file, offset);
}

/* operator new */
void *__real__Znwm(size_t size);
void *__wrap__Znwm(size_t size) { return refused() ? throw std::bad_alloc() : __real__Znwm(size); }
}
