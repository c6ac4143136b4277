#include "core/analysis/stemmer.h"

#include <libstemmer.h>

const char **jo_stemmer_names(void) { return sb_stemmer_list(); }

jo_status jo_stemmer_new(jo_stemmer **stemmer, const char *name) {
  *stemmer = sb_stemmer_new(name, "UTF_8");
  JO_REQUIRE(*stemmer, "there is no stemmer for %s", name);
  return JO_OK;
}

void jo_stemmer_free(jo_stemmer *stemmer) { sb_stemmer_delete(stemmer); }

jo_status jo_stem(jo_span *stem, jo_stemmer *stemmer, const char *word, int32_t length) {
  const sb_symbol *bytes = sb_stemmer_stem(stemmer, (const sb_symbol *)word, length);
  if (!bytes) return JO_OUT_OF_MEMORY();
  *stem = (jo_span){(const char *)bytes, sb_stemmer_length(stemmer)};
  return JO_OK;
}
