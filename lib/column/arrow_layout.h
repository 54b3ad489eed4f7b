/* Describes how another producer's Arrow arrays store each field. The tree of layouts follows the
 * producer's ArrowSchema, whereas Needle's fields follow the logical types. A dictionary or a run-end
 * encoded array has one child layout, which describes its values. */
#ifndef NEEDLE_COLUMN_ARROW_LAYOUT_H
#define NEEDLE_COLUMN_ARROW_LAYOUT_H

#include "column/arrow.h"

typedef enum {
    NEEDLE__ARROW_LAYOUT_NULL,
    NEEDLE__ARROW_LAYOUT_BITS,
    NEEDLE__ARROW_LAYOUT_PLAIN,   /* fixed width, the same as in a column */
    NEEDLE__ARROW_LAYOUT_SECONDS, /* become milliseconds */
    NEEDLE__ARROW_LAYOUT_DATE64,
    NEEDLE__ARROW_LAYOUT_DECIMAL,  /* of another width than a column's */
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

/* Appends `count` rows, from row `first` on, of an array that needle__arrow_layout_fits() has accepted. */
needle_status needle__arrow_layout_append(needle__column *column, const needle__arrow_layout *layout,
                                          const struct ArrowArray *array, int64_t first, int64_t count,
                                          needle_error *err);

#endif
