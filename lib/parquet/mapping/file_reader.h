/* One object, read mostly forward in large pieces. Pages that will be decoded are kept, so that no byte of a
 * remote object is fetched twice: in memory, and past a bound in a temporary file. */
#ifndef NEEDLE_PARQUET_MAPPING_FILE_READER_H
#define NEEDLE_PARQUET_MAPPING_FILE_READER_H

#include "base/hash.h"
#include "parquet/page/window.h"

typedef struct {
    uint64_t offset;
    size_t size;
    size_t place; /* in `kept`, or past its size, in `overflow` */
} needle__kept_span;

typedef struct {
    needle__page_input input; /* first, so that it can be cast; serves what was kept */
    needle_store *store;
    const char *uri;
    needle__identity identity;
    const needle__control *control;
    bool store_failed; /* the last error came from the store, and so names the object already */

    needle__buf tail; /* the object's last bytes */
    needle__buf buffer;
    uint64_t buffer_start;

    XXH3_state_t *checksum; /* NULL: none is taken */
    uint64_t summed;        /* the bytes that it covers so far, from the first */

    needle__kept_span *spans; /* by offset */
    size_t span_count;
    size_t span_capacity;
    needle__buf kept;
    bool overflowed;
    int overflow; /* a descriptor, once it has */
    size_t overflow_size;
} needle__file_reader;

/* `uri` and the rest must outlive the reader, which must not move. */
needle_status needle__file_reader_open(needle__file_reader *s, needle_store *store, const char *uri,
                                       const needle__identity *identity, const needle__control *control,
                                       needle_error *err);
void needle__file_reader_release(needle__file_reader *s); /* accepts {0} */

/* The object's last `size` bytes, which last until the tail is asked for again. */
needle_status needle__file_reader_tail(needle__file_reader *s, size_t size, const uint8_t **out,
                                       needle_error *err);

/* At least `size` bytes from `offset`, with NEEDLE__BUF_SLACK after them, until the next call. If it has to
 * read, it reads ahead, but not past `horizon`. */
needle_status needle__file_reader_view(needle__file_reader *s, uint64_t offset, size_t size, uint64_t horizon,
                                       needle__bytes *out, needle_error *err);

/* Takes a checksum of the whole object from the bytes that are viewed from now on, and from any that views
 * pass over. The second call reads what is left, and ends the last view. */
needle_status needle__file_reader_start_checksum(needle__file_reader *s, needle_error *err);
needle_status needle__file_reader_checksum(needle__file_reader *s, uint64_t *out, needle_error *err);

/* Makes bytes available through `input`, until they are dropped. */
needle_status needle__file_reader_keep(needle__file_reader *s, uint64_t offset, needle__bytes bytes,
                                       needle_error *err);
void needle__file_reader_drop(needle__file_reader *s);

#endif
