/* How another producer stores each field: a tree that follows its ArrowSchema, where our own fields follow
 * the logical types. The one child of a dictionary or of run-end encoding describes its values. */
#ifndef NEEDLE_COLUMN_ARROW_LAYOUT_H
#define NEEDLE_COLUMN_ARROW_LAYOUT_H

#include "column/arrow.h"

typedef enum {
    NEEDLE__ARROW_LAYOUT_NULL,
    NEEDLE__ARROW_LAYOUT_BITS,
    NEEDLE__ARROW_LAYOUT_PLAIN,   /* fixed width, as ours */
    NEEDLE__ARROW_LAYOUT_SECONDS, /* become milliseconds */
    NEEDLE__ARROW_LAYOUT_DATE64,
    NEEDLE__ARROW_LAYOUT_DECIMAL,  /* of another width than ours */
    NEEDLE__ARROW_LAYOUT_INTERVAL, /* months alone, or days and milliseconds */
    NEEDLE__ARROW_LAYOUT_BYTES,
    NEEDLE__ARROW_LAYOUT_BYTES_VIEW,
    NEEDLE__ARROW_LAYOUT_LIST,
    NEEDLE__ARROW_LAYOUT_LIST_VIEW,
    NEEDLE__ARROW_LAYOUT_FIXED_LIST,
    NEEDLE__ARROW_LAYOUT_STRUCT,
    NEEDLE__ARROW_LAYOUT_DICTIONARY,
    NEEDLE__ARROW_LAYOUT_RUN_ENDS
} needle__arrow_layout_kind;

typedef struct needle__arrow_layout {
    needle__arrow_layout_kind kind;
    uint32_t width; /* bytes of a value, offset, index or run end; or the items of a fixed list */
    bool is_unsigned;
    size_t child_count;
    struct needle__arrow_layout *children;
} needle__arrow_layout;

needle_status needle__arrow_layout_read(needle__arena *arena, const struct ArrowSchema *schema,
                                        needle__field *field, needle__arrow_layout *layout,
                                        needle_error *err);

/* Whether `array` has the buffers and children that its layout needs, at every depth. */
bool needle__arrow_layout_fits(const needle__arrow_layout *layout, const struct ArrowArray *array);

/* Appends rows of an array that fits. */
needle_status needle__arrow_layout_append(needle__column *column, const needle__arrow_layout *layout,
                                          const struct ArrowArray *array, int64_t first, int64_t count,
                                          needle_error *err);

#endif
