/* Decompresses a gzip stream, one member after another (RFC 1952). */
#ifndef NEEDLE_INGEST_FILES_GZIP_H
#define NEEDLE_INGEST_FILES_GZIP_H

#include "ingest/files/input.h"

typedef struct needle__gzip needle__gzip;

bool needle__gzip_starts(const needle__buf *head);

/* Starts to decompress `packed`, from the front of its `data`. Gives NULL when out of memory. */
needle__gzip *needle__gzip_open(needle__input *packed);

/* A needle_read_fn whose context is a needle__gzip. */
int needle__gzip_read(void *gzip, void *data, size_t capacity, size_t *size);

/* `st` is the outcome of the code that read from the stream. Returns the cause if a read failed, and else
 * `st`. */
needle_status needle__gzip_close(needle__gzip *gzip, needle_status st, needle_error *err);

#endif
