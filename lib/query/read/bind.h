/* Binding the columns of a query to a file. The shape lists the columns that the query decodes. For each
 * file schema, binding gives every column an origin, which says where its values come from. */
#ifndef NEEDLE_QUERY_READ_BIND_H
#define NEEDLE_QUERY_READ_BIND_H

#include <needle/query.h>

#include "index/read/hit.h"

typedef enum {
    NEEDLE__FROM_FILE,
    NEEDLE__FROM_CAST, /* the file has it with another type */
    NEEDLE__FROM_KEY,  /* the key gives its value exactly, so it is not read */
    NEEDLE__FROM_TENANT,
    NEEDLE__FROM_NONE, /* the file lacks it: a constant of the file, or else the field's absent value */
    NEEDLE__FROM_EXPRESSION,
    NEEDLE__UNUSED /* an input of expressions that this file does not need */
} needle__origin_kind;

typedef struct {
    needle__origin_kind kind;
    size_t index; /* of the file's column, of the key's part, or of the computed column in its table */
} needle__origin;

typedef struct {
    const needle__table *table;
    needle__field output; /* the columns asked for */
    needle__field work;   /* those, then the other columns that are read, and last the time column */
    size_t always_count;  /* the columns of `work` that every unit reads: all but an added time column */
    size_t *columns;      /* for each of `work`, its position in the table */
    needle__path time;    /* into `work` */
    bool key_is_value;
    const needle__schema *bound; /* the file schema that `origins` are for */
    needle__origin *origins;

    /* Each column of `work` has a slot in `work.children` and `origins`. After them come the slots of columns
     * that only expressions read, and which the caller may not even see. */
    size_t slot_count;
    struct needle__operand {
        size_t slot; /* the slot that expressions read, or SIZE_MAX */
        needle__origin origin;
        bool drifted; /* the bound file has it, or an input of it, in an earlier type */
        bool needed;
    } * operands; /* NULL unless a column of `work` is computed; then one for each of the managed table's */
    size_t *operand_of; /* for each slot, its position in `operands` */
    bool warned;        /* a row for which an expression failed has been reported */
} needle__shape;

/* Columns of a table, as positions in its schema. */
typedef struct {
    const size_t *items;
    size_t count;
} needle__columns;

/* Finds the columns that the options name, or lists all if they name none. */
needle_status needle__columns_resolve(needle__arena *arena, const needle__table *table,
                                      const needle_query_options *options, needle__columns *out,
                                      needle_error *err);

/* The columns of `output` must differ. Those of `others` are read and not returned, and may repeat any. Only
 * `key_is_value` stays of what the shape held. */
needle_status needle__shape_init(needle__shape *shape, needle__arena *arena, const needle__table *table,
                                 needle__columns output, needle__columns others, bool needs_time,
                                 needle_error *err);

/* Gives the origin of each slot for files of this schema. The result is valid until the next call. */
const needle__origin *needle__shape_bind(needle__shape *shape, const needle__schema *schema);

/* Whether a slot is only there for the time column, which not every unit takes. */
static inline bool needle__slot_is_time(const needle__shape *shape, size_t slot)
{
    return slot >= shape->always_count && slot < shape->work.child_count;
}

/* The position in `work` of a column of the table; -1 if it is not there. */
ptrdiff_t needle__shape_find(const needle__shape *shape, size_t column);

/* Whether one of the hit's constants gives a column of `work`. */
static inline bool needle__shape_reads_constant(const needle__shape *shape, const needle__hit *hit)
{
    for (size_t i = 0; i < hit->constant_count; i++) {
        if (needle__shape_find(shape, hit->constants[i].column) >= 0)
            return true;
    }
    return false;
}

#endif
