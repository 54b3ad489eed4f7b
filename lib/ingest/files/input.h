/* Reads the bytes of one input from front to back. An input that is text is decoded to UTF-8 on the way. */
#ifndef NEEDLE_INGEST_FILES_INPUT_H
#define NEEDLE_INGEST_FILES_INPUT_H

#include <iconv.h>
#include <needle/ingest.h>

#include "base/buf.h"
#include "base/control.h"

#define NEEDLE__ENCODING_ADVICE "save it as UTF-8, or name its encoding, as with --encoding windows-1252"

/* The caller sets the first four members, zeroes the rest, and releases the input. */
typedef struct {
    needle_read_fn read;
    void *context;
    const needle__control *control;
    const char *encoding; /* the encoding of text without a byte order mark; NULL means UTF-8 */
    needle__buf data;     /* read, and not yet taken by the caller */
    needle__buf raw;      /* read, and not yet decoded */
    iconv_t decoder;      /* valid only if `decodes` */
    bool decodes;
    uint64_t bytes_read;
    bool ended;
} needle__input;

/* Reads until `data` holds `size` bytes or the input ends. NEEDLE_EINVAL means that the text that follows
 * `data` cannot be decoded. */
needle_status needle__input_fill(needle__input *input, size_t size, needle_error *err);

/* Call this after the first fill. It drops a byte order mark, and starts decoding. NEEDLE_EINVAL says what
 * the input is if it is not text, such as an archive. */
needle_status needle__input_as_text(needle__input *input, needle_error *err);

/* A needle_read_fn whose context is a needle__bytes. */
int needle__input_read_memory(void *context, void *data, size_t capacity, size_t *size);

void needle__input_drop(needle__input *input, size_t size); /* from the front of `data` */
void needle__input_release(needle__input *input);

#endif
