/* Assembles a column, which may be nested, from the levels and values of its leaves. {0} is an idle
 * assembler, which holds only scratch buffers. */
#ifndef NEEDLE_PARQUET_READ_ASSEMBLE_H
#define NEEDLE_PARQUET_READ_ASSEMBLE_H

#include "column/column.h"
#include "parquet/read/cursor.h"

typedef struct {
    needle__level_lists levels;
    needle__buf valid;
    needle__buf data;
    needle__buf ends;
} needle__assembler;

/* Gives a cursor that is open on a leaf. The assembler uses the cursor only until its next call of this
 * function. */
typedef needle_status (*needle__cursor_fn)(void *context, size_t leaf, needle__cursor **out,
                                           needle_error *err);

typedef struct {
    const needle__schema *schema;
    needle__cursor_fn cursor;
    void *context;
    const needle__row_range *row_ranges;
    size_t range_count;
} needle__selection;

/* Appends the selected rows of the file's top-level column `index` to `column`, which has the same type.
 * Before it returns NEEDLE__NEED_MORE it has tried every leaf, so the input has been asked for the bytes
 * of them all. */
needle_status needle__assemble(needle__assembler *a, const needle__selection *selection, size_t index,
                               needle__column *column, needle_error *err);

/* The two steps of needle__assemble() for a column without variants. Its leaves may be read in any order, and
 * at once by threads that each have an assembler. The check comes last, and `length` is the number of rows
 * that the column must then have. */
needle_status needle__assemble_leaf(needle__assembler *a, const needle__selection *selection, size_t index,
                                    size_t leaf, needle__column *column, needle_error *err);
needle_status needle__assemble_check(const needle__column *column, size_t length, needle_error *err);

size_t needle__assembler_memory(const needle__assembler *a);
void needle__assembler_release(needle__assembler *a);

#endif
