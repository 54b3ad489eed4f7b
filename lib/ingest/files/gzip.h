/* Reading what a gzip stream holds, one member after another (RFC 1952). */
#ifndef NEEDLE_INGEST_FILES_GZIP_H
#define NEEDLE_INGEST_FILES_GZIP_H

#include "ingest/files/input.h"

typedef struct needle__gzip needle__gzip;

bool needle__gzip_starts(const needle__buf *head);

/* Reads on from the start of `packed`'s data. NULL when out of memory. */
needle__gzip *needle__gzip_open(needle__input *packed);

/* A needle_read_fn. */
int needle__gzip_read(void *gzip, void *data, size_t capacity, size_t *size);

/* Returns `st`, the outcome of whatever read from it; but if a read failed, its cause. */
needle_status needle__gzip_close(needle__gzip *gzip, needle_status st, needle_error *err);

#endif
