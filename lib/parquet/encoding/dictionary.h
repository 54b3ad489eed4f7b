/* Turning dictionary indices into values. A few indices fetch only the entries that they name; many load the
 * whole dictionary, which then serves until another is opened. {0} is idle. */
#ifndef NEEDLE_PARQUET_ENCODING_DICTIONARY_H
#define NEEDLE_PARQUET_ENCODING_DICTIONARY_H

#include "parquet/encoding/values.h"

typedef struct {
    const needle__leaf *leaf;
    needle__page_loader loader;
    needle__values values;
    size_t asked; /* indices since it was opened */
    bool loaded;  /* `data` and `ends` hold every entry, not just those of the last call */
    needle__buf data;
    needle__buf ends; /* int32, from a leading 0 */
    needle__buf order;
} needle__dictionary;

void needle__dictionary_open(needle__dictionary *d, const needle__leaf *leaf, needle__page_input *input,
                             needle__page_ref ref);
void needle__dictionary_release(needle__dictionary *d);

/* Appends the entry for each index, and overwrites `indices`. Before it returns NEEDLE__NEED_MORE it has
 * asked the input for every block that they name. */
needle_status needle__dictionary_gather(needle__dictionary *d, uint32_t *indices, size_t count,
                                        needle__sink sink, needle_error *err);

#endif
