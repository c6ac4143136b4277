#include "core/io/safetensors.h"

#include "core/io/files.h"
#include "core/tensor/interrupt.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors files are little-endian");

/* A chunk stays in the second-level cache between the file and the tensor. */
enum { CHUNK_VALUES = 1 << 16, LENGTH_BYTES = 8 };

struct jo_safetensors {
  int descriptor;
  int64_t data_bytes;
  char *header_text;
  jo_span header;
  char path[JO_PATH_BYTES];
};

static int64_t chunk_of(int64_t left) { return left < CHUNK_VALUES ? left : CHUNK_VALUES; }

static jo_status read_exactly(const jo_safetensors *file, int64_t at, void *bytes, int64_t size) {
  for (int64_t done = 0; done < size;) {
    ssize_t got = pread(file->descriptor, (char *)bytes + done, (size_t)(size - done), at + done);
    if (got < 0) return JO_FILE_FAIL("read", file->path);
    JO_REQUIRE(got > 0, "%s is cut short", file->path);
    done += got;
  }
  return JO_OK;
}

static jo_status read_header(jo_safetensors *file, const char *path) {
  (void)snprintf(file->path, sizeof file->path, "%s", path);
  file->descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  struct stat status;
  if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
    return JO_FILE_FAIL("read", path);
  uint64_t size = 0;
  JO_TRY(read_exactly(file, 0, &size, LENGTH_BYTES));
  JO_REQUIRE(size <= JO_MAX_HEADER_BYTES,
             "%s is not a safetensors file, or its header is over the limit of %d MiB", path,
             JO_MAX_HEADER_BYTES >> 20);
  JO_TRY(JO_ALLOCATE(file->header_text, size));
  file->header = (jo_span){file->header_text, (int64_t)size};
  file->data_bytes = status.st_size - LENGTH_BYTES - file->header.size;
  return read_exactly(file, LENGTH_BYTES, file->header_text, file->header.size);
}

jo_status jo_safetensors_open(jo_safetensors **file, const char *path) {
  jo_safetensors *opened = NULL;
  JO_TRY(JO_ALLOCATE(opened, 1));
  jo_status status = read_header(opened, path);
  if (status == JO_OK)
    *file = opened;
  else
    jo_safetensors_close(opened);
  return status;
}

void jo_safetensors_close(jo_safetensors *file) {
  if (!file) return;
  if (file->descriptor >= 0) close(file->descriptor);
  free(file->header_text);
  free(file);
}

const jo_span *jo_safetensors_header(const jo_safetensors *file) { return &file->header; }

double jo_safetensors_data_bytes(const jo_safetensors *file) { return (double)file->data_bytes; }

static uint32_t widen_half(uint16_t half) {
  uint32_t magnitude = half & 0x7FFFU;
  uint32_t bits = (magnitude << 13) + ((127U - 15U) << 23);
  if (magnitude >= 0x7C00U) bits |= 0x7F800000U; /* infinity or NaN */
  if (magnitude < 0x400U) {
    float subnormal = (float)magnitude * 0x1p-24F;
    memcpy(&bits, &subnormal, sizeof bits);
  }
  return bits | (half & 0x8000U) << 16;
}

static void widen(uint32_t *wide, const uint16_t *narrow, int64_t count, jo_stored_type type) {
  for (int64_t i = 0; i < count; i++)
    wide[i] = type == JO_STORED_F16 ? widen_half(narrow[i]) : (uint32_t)narrow[i] << 16;
}

/* LuaJIT keeps its own values in the spare bits of NaNs, and would take a file's for pointers. */
static void clear_nan_payloads(uint32_t *floats, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    floats[i] = (floats[i] & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FC00000U : floats[i];
}

jo_status jo_safetensors_read(const jo_safetensors *file, int64_t offset, jo_stored_type type,
                              jo_tensor *tensor, int64_t first, int64_t count) {
  JO_REQUIRE(jo_tensor_dtype(tensor) == (type == JO_STORED_I32 ? JO_I32 : JO_F32),
             "%s: the tensor to fill has the wrong dtype", file->path);
  JO_FREED uint32_t *wide = NULL;
  JO_FREED uint16_t *narrow = NULL;
  JO_TRY(JO_ALLOCATE(wide, chunk_of(count)));
  if (type == JO_STORED_BF16 || type == JO_STORED_F16) JO_TRY(JO_ALLOCATE(narrow, chunk_of(count)));

  int64_t start = LENGTH_BYTES + file->header.size + offset;
  for (int64_t done = 0; done < count; done += CHUNK_VALUES) {
    JO_TRY(jo_interrupt_poll());
    int64_t chunk = chunk_of(count - done);
    if (narrow) {
      JO_TRY(read_exactly(file, start + 2 * done, narrow, 2 * chunk));
      widen(wide, narrow, chunk, type);
    } else {
      JO_TRY(read_exactly(file, start + 4 * done, wide, 4 * chunk));
    }
    if (type != JO_STORED_I32) clear_nan_payloads(wide, chunk);
    JO_TRY(jo_tensor_write(tensor, first + done, chunk, wide));
  }
  return JO_OK;
}

jo_status jo_safetensors_save(const char *path, const char *header, size_t header_bytes,
                              const jo_tensor *const *tensors, int count) {
  JO_REQUIRE(header_bytes <= JO_MAX_HEADER_BYTES, "%s: the header is over the limit of %d MiB",
             path, JO_MAX_HEADER_BYTES >> 20);
  JO_FREED uint32_t *values = NULL;
  JO_TRY(JO_ALLOCATE(values, CHUNK_VALUES));
  JO_WRITER jo_writer output = {0};
  JO_TRY(jo_writer_open(&output, path));
  uint64_t length = header_bytes;
  JO_TRY(jo_writer_write(&output, &length, LENGTH_BYTES));
  JO_TRY(jo_writer_write(&output, header, header_bytes));

  for (int i = 0; i < count; i++) {
    int64_t total = jo_tensor_count(tensors[i]);
    for (int64_t done = 0; done < total; done += CHUNK_VALUES) {
      JO_TRY(jo_interrupt_poll());
      int64_t chunk = chunk_of(total - done);
      JO_TRY(jo_tensor_read(tensors[i], done, chunk, values));
      JO_TRY(jo_writer_write(&output, values, (size_t)chunk * sizeof *values));
    }
  }
  return jo_writer_finish(&output);
}
