#include "core/tensor/plugins_internal.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *jo_plugin_path(const char *variable, const char *file) {
  const char *chosen = getenv(variable);
  if (chosen && *chosen) return chosen;
  static char path[PATH_MAX];
  Dl_info library;
  const char *slash = dladdr(path, &library) ? strrchr(library.dli_fname, '/') : NULL;
  if (!slash) return NULL;
  (void)snprintf(path, sizeof path, "%.*s/%s", (int)(slash - library.dli_fname), library.dli_fname,
                 file);
  return access(path, F_OK) == 0 ? path : NULL;
}
