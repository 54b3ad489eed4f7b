/* Columns to and from the Arrow C Data and C Stream interfaces. */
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

/* Fails for what a Parquet file can hold and Arrow cannot: a map with a null key. */
needle_status needle__arrow_check(const needle__column *column, needle_error *err);

/* What is exported borrows nothing. */
needle_status needle__arrow_export_schema(const needle__field *field, struct ArrowSchema *out,
                                          needle_error *err);

/* Moves the buffers without copying them, and leaves the column with no rows, ready for more. */
needle_status needle__arrow_export(needle__column *column, struct ArrowArray *out, needle_error *err);

/* Anything that yields batches of one schema. */
typedef struct {
    const needle__field *schema;
    void *self;
    /* Sets *batch to one with rows, or to NULL at the end. It stays the producer's until the next call,
     * but the consumer may take its buffers. */
    needle_status (*next)(void *self, needle__column **batch, needle_error *err);
    void (*close)(void *self);
} needle__batches;

/* The stream takes `batches` over, and closes them also on failure. */
needle_status needle__arrow_export_stream(needle__batches batches, struct ArrowArrayStream *out,
                                          needle_error *err);

/* Undoes that, if `stream` is one of ours that has neither ended nor failed. */
bool needle__arrow_unwrap_stream(struct ArrowArrayStream *stream, needle__batches *out);

/* Takes anyone's stream over, and releases it also on failure. Dictionaries, large and view types, fixed
 * lists, seconds and the like become the nearest of our types; NEEDLE_EUNSUPPORTED names a column that has
 * none. A large batch comes in pieces. The caller calls out->close. */
needle_status needle__arrow_import_stream(struct ArrowArrayStream *stream, needle__batches *out,
                                          needle_error *err);

#endif
