/* The checksum by which a checkpoint's files are known to be whole. */
#ifndef JO_CRC_H
#define JO_CRC_H

#include "core/tensor/error.h"

/* zlib's CRC-32 of a file's first `bytes` bytes. Zeroed, it is that of none. */
typedef struct {
  int64_t bytes;
  uint32_t crc32;
} jo_crc;

/* Carries `sum` on to the end of the file. */
jo_status jo_crc_extend(jo_crc *sum, const char *path);

#endif
