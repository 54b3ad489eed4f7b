/* Turns dictionary indices into values. For a few indices, only the dictionary entries that they name are
 * fetched. For many, the whole dictionary is loaded, and it then serves until another dictionary is
 * opened. {0} is idle. */
#ifndef NEEDLE_PARQUET_ENCODING_DICTIONARY_H
#define NEEDLE_PARQUET_ENCODING_DICTIONARY_H

#include "parquet/encoding/values.h"

typedef struct {
    const needle__leaf *leaf;
    needle__page_loader loader;
    needle__values values;
    size_t asked; /* indices looked up since the dictionary was opened */
    bool loaded;  /* `data` and `ends` hold every entry, not just those of the last call */
    needle__buf data;
    needle__buf ends; /* int32 end offsets, after a leading 0 */
    needle__buf order;
} needle__dictionary;

void needle__dictionary_open(needle__dictionary *d, const needle__leaf *leaf, needle__page_input *input,
                             needle__page_ref ref);
void needle__dictionary_release(needle__dictionary *d);

/* Appends the dictionary entry for each index, and overwrites `indices`. Before it returns
 * NEEDLE__NEED_MORE, it has asked the input for every block that the indices need. */
needle_status needle__dictionary_gather(needle__dictionary *d, uint32_t *indices, size_t count,
                                        needle__sink sink, needle_error *err);

#endif
