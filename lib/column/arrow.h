/* Moves columns to and from the Arrow C Data and C Stream interfaces. arrow_export.c, arrow_stream.c and
 * arrow_import.c implement this header. */
#ifndef NEEDLE_COLUMN_ARROW_H
#define NEEDLE_COLUMN_ARROW_H

#include <needle/arrow.h>

#include "column/column.h"

/* Keys of a field's metadata. */
#define NEEDLE__ARROW_EXTENSION "ARROW:extension:name"
#define NEEDLE__ARROW_EXTENSION_DATA "ARROW:extension:metadata"
#define NEEDLE__ARROW_FIELD_ID "PARQUET:field_id"

/* Whether an extension type of this name is a struct of the columns of a Parquet VARIANT. */
bool needle__arrow_is_variant(needle__bytes extension);

/* Consumes one key or value of the metadata of an ArrowSchema, whose first 4 bytes count the pairs. */
static inline needle_text needle__arrow_metadata_next(const char **cursor)
{
    needle_text text = {*cursor + sizeof(int32_t), needle__load32(*cursor)};
    *cursor = text.data + text.size;
    return text;
}

/* Fails for a map with a null key, which a Parquet file can hold and Arrow cannot. */
needle_status needle__arrow_check(const needle__column *column, needle_error *err);

/* Exports a copy of the field, which borrows nothing. */
needle_status needle__arrow_export_schema(const needle__field *field, struct ArrowSchema *out,
                                          needle_error *err);

/* Moves the column's buffers to `out` without copying them, and leaves the column with no rows, ready for
 * more. */
needle_status needle__arrow_export(needle__column *column, struct ArrowArray *out, needle_error *err);

/* A producer of batches that all have one schema. */
typedef struct {
    const needle__field *schema;
    void *self;
    /* Sets *batch to a batch that has rows, or to NULL at the end. The producer owns the batch, which is
     * valid until the next call, but the consumer may take its buffers. */
    needle_status (*next)(void *self, needle__column **batch, needle_error *err);
    void (*close)(void *self);
} needle__batches;

/* Wraps `batches` in an Arrow stream, which owns them. They are closed on failure too. */
needle_status needle__arrow_export_stream(needle__batches batches, struct ArrowArrayStream *out,
                                          needle_error *err);

/* Takes the batches back out of a stream that needle__arrow_export_stream() made. Returns false for any
 * other stream, and for a stream that has ended or failed. */
bool needle__arrow_unwrap_stream(struct ArrowArrayStream *stream, needle__batches *out);

/* Takes over a stream from any producer, and releases it on failure too. Dictionaries, large and view
 * types, fixed-size lists, seconds and the like become the nearest of Needle's types. NEEDLE_EUNSUPPORTED
 * names a column that has no such type. A large batch is split into several. The caller calls out->close. */
needle_status needle__arrow_import_stream(struct ArrowArrayStream *stream, needle__batches *out,
                                          needle_error *err);

#endif
