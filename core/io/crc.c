#include "core/io/crc.h"

#include "core/io/files.h"
#include "core/tensor/interrupt.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK_BYTES = 1 << 16 };

static jo_status read_on(jo_crc *sum, int descriptor, const char *path) {
  unsigned char chunk[CHUNK_BYTES];
  for (;;) {
    JO_TRY(jo_interrupt_poll());
    ssize_t got = pread(descriptor, chunk, sizeof chunk, sum->bytes);
    if (got <= 0) return got == 0 ? JO_OK : JO_FILE_FAIL("read", path);
    sum->crc32 = (uint32_t)crc32(sum->crc32, chunk, (uInt)got);
    sum->bytes += got;
  }
}

jo_status jo_crc_extend(jo_crc *sum, const char *path) {
  int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return JO_FILE_FAIL("read", path);
  jo_status status = read_on(sum, descriptor, path);
  close(descriptor);
  return status;
}
