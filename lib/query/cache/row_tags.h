/* The tags under which the row cache keeps a query's columns. Two columns have the same tag only if they have
 * the same values in the same rows of a file, whatever they are called and whoever asks for them. A tag is a
 * digest of the column's origin and type, so a changed schema or expression simply finds nothing cached. */
#ifndef NEEDLE_QUERY_CACHE_ROW_TAGS_H
#define NEEDLE_QUERY_CACHE_ROW_TAGS_H

#include "query/read/bind.h"

/* Gives a tag for each column of the shape's `work`, for files of this schema. */
void needle__row_tags(needle__shape *shape, const needle__schema *schema, uint64_t *tags);

/* A digest of the values that a hit has in all its rows, which no tag covers. It is 0 if it has none. */
uint64_t needle__row_tag_of_constants(const needle__hit *hit);

#endif
