/* Reads one file for a scan, mostly forward and in large requests. Pages that will be decoded are kept, so
 * that no byte of a remote file is fetched twice. They are kept in memory up to a limit, and beyond it in
 * a temporary file. */
#ifndef NEEDLE_PARQUET_MAPPING_FILE_READER_H
#define NEEDLE_PARQUET_MAPPING_FILE_READER_H

#include "base/hash.h"
#include "parquet/page/window.h"

typedef struct {
    uint64_t offset;
    size_t size;
    size_t place; /* the offset in `kept`; offsets past its size continue in `overflow` */
} needle__kept_span;

typedef struct {
    needle__page_input input; /* serves the kept bytes; first, so that it can be cast */
    needle_store *store;
    const char *uri;
    needle__identity identity;
    const needle__control *control;
    bool store_failed; /* the last error came from the store, and so names the object already */

    needle__buf tail; /* the object's last bytes */
    needle__buf buffer;
    uint64_t buffer_start;

    XXH3_state_t *checksum; /* NULL if no checksum is being computed */
    uint64_t summed;        /* bytes from the start of the file that the checksum covers so far */

    needle__kept_span *spans; /* sorted by offset */
    size_t span_count;
    size_t span_capacity;
    needle__buf kept;
    bool overflowed;
    int overflow; /* the temporary file's descriptor, if `overflowed` */
    size_t overflow_size;
} needle__file_reader;

/* The arguments must outlive the reader, which must not move in memory. */
needle_status needle__file_reader_open(needle__file_reader *s, needle_store *store, const char *uri,
                                       const needle__identity *identity, const needle__control *control,
                                       needle_error *err);
void needle__file_reader_release(needle__file_reader *s); /* accepts {0} */

/* Points *out at the file's last `size` bytes, which stay valid until this function is called again. */
needle_status needle__file_reader_tail(needle__file_reader *s, size_t size, const uint8_t **out,
                                       needle_error *err);

/* Gives at least `size` bytes from `offset`, with NEEDLE__BUF_SLACK bytes after them. They stay valid
 * until the next call. If the reader has to fetch, it reads ahead, but not past the file offset `horizon`. */
needle_status needle__file_reader_view(needle__file_reader *s, uint64_t offset, size_t size, uint64_t horizon,
                                       needle__bytes *out, needle_error *err);

/* The first function starts a checksum of the whole file, which takes in the bytes that are viewed
 * afterwards and the bytes that those views skip. The second reads the rest of the file and gives the
 * checksum. It invalidates the last view. */
needle_status needle__file_reader_start_checksum(needle__file_reader *s, needle_error *err);
needle_status needle__file_reader_checksum(needle__file_reader *s, uint64_t *out, needle_error *err);

/* Keeps bytes from file offset `offset`, so that `input` serves them until needle__file_reader_drop(). */
needle_status needle__file_reader_keep(needle__file_reader *s, uint64_t offset, needle__bytes bytes,
                                       needle_error *err);
void needle__file_reader_drop(needle__file_reader *s);

#endif
