/* Word stems, by the Snowball stemmers of libstemmer. */
#ifndef JO_STEMMER_H
#define JO_STEMMER_H

#include "core/io/bytes.h"

typedef struct sb_stemmer jo_stemmer;

/* The algorithms, such as "porter" and "german". NULL ends the list. */
const char **jo_stemmer_names(void);

jo_status jo_stemmer_new(jo_stemmer **stemmer, const char *name);
void jo_stemmer_free(jo_stemmer *stemmer);

/* `word` is lower-case UTF-8. The stem belongs to the stemmer and lasts until its next use. */
jo_status jo_stem(jo_span *stem, jo_stemmer *stemmer, const char *word, int32_t length);

#endif
