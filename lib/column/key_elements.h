/* The values by which rows are indexed, where a row may have any number of them.
 *
 * A key path names a column as "a.b" does, but may also pass through lists, as in "items.sku", and go on
 * into the members of JSON text, as in "props.plan". The values that it leads to are the rows' elements. */
#ifndef NEEDLE_COLUMN_KEY_ELEMENTS_H
#define NEEDLE_COLUMN_KEY_ELEMENTS_H

#include "column/column.h"

/* Resolves a key path. A list's items are its child 0. *members is the end of `text` that lies inside the
 * JSON or text column at which the path ends, or NULL. NEEDLE_EINVAL lists the columns that exist. */
needle_status needle__key_path_resolve(const needle__field *root, const char *text, needle__path *out,
                                       const char **members, needle_error *err);

/* Extends a path that ends at a list to the list's innermost items. */
void needle__key_path_enter_lists(needle__path *path);

/* Appends the text of a key path. `members` may be NULL. */
void needle__key_path_name(const needle__field *root, const needle__path *path, const char *members,
                           needle__buf *out);

/* The memory of elements, which lasts until it is released. {0} is empty, and so is a released one. */
typedef struct {
    needle__arena arena;
    struct needle__element_column *columns;
    bool bad_json; /* some text was not JSON, and gave a null */
} needle__element_room;

needle_status needle__element_room_column(needle__element_room *room, const needle__field *field,
                                          needle__column **out, needle_error *err);
void needle__element_room_release(needle__element_room *room);

/* The elements of a batch's rows, in order of their rows. */
typedef struct {
    const needle__column *values; /* NULL if every row is null */
    const uint32_t *rows;         /* the row of each value; NULL if each row has one value */
    const needle__column *list;   /* with `rows`: elements of the same list belong together by position */
} needle__elements;

static inline size_t needle__elements_row(const needle__elements *elements, size_t number)
{
    return elements->rows ? elements->rows[number] : number;
}

/* Follows a path from its second step on. `top` is the column of its first step. */
needle_status needle__elements_at(needle__element_room *room, const needle__column *top,
                                  const needle__path *path, needle__elements *out, needle_error *err);

/* Replaces elements that are lists by their innermost items. */
needle_status needle__elements_unnest(needle__element_room *room, needle__elements *elements,
                                      needle_error *err);

/* Replaces elements of JSON text by what `members`, such as "a.b" or "", leads to in them. Each item of an
 * array on the way counts by itself. The new values are text, in which a string has no quotes. */
needle_status needle__elements_of_json(needle__element_room *room, needle__elements *elements,
                                       const char *members, needle_error *err);

/* Gives several sets of elements one length and the same rows, so that each position holds one combination
 * of a row's values. Sets whose `values` are NULL stay as they are. */
needle_status needle__elements_combine(needle__element_room *room, needle__elements *sets, size_t count,
                                       size_t row_count, needle_error *err);

#endif
