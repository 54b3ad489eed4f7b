/* Plans how a schema is written: its tree as Parquet spells it, and the physical type and levels of each
 * leaf column. */
#ifndef NEEDLE_PARQUET_WRITE_PLAN_H
#define NEEDLE_PARQUET_WRITE_PLAN_H

#include "column/field.h"
#include "parquet/format/format.h"
#include "parquet/metadata/schema.h"

typedef struct {
    const needle__field *field;
    const uint32_t *steps; /* child positions, from the root down */
    size_t depth;
    const char **names; /* path_in_schema, which also has the repeated group of each list */
    size_t name_count;
    const char *path;
    needle__physical physical;
    uint32_t width; /* bytes of a value; 1 for BOOLEAN, 0 for BYTE_ARRAY */
    uint8_t max_def;
    uint8_t max_rep;
    needle__storage storage;
    bool unordered; /* Parquet defines no order for its values, so they have no bounds */
    bool key;
} needle__out_leaf;

typedef struct {
    /* A copy with the standard names inside lists and maps, in which `nullable` means OPTIONAL. */
    needle__field root;
    needle__out_leaf *leaves;
    size_t leaf_count;
    needle__element *elements; /* the footer's schema */
    size_t element_count;
} needle__out_plan;

/* Makes the plan in `arena`. NEEDLE_EUNSUPPORTED names a column that Parquet cannot hold. */
needle_status needle__out_plan_make(needle__arena *arena, const needle__field *schema, needle__out_plan *out,
                                    needle_error *err);

/* The last step of needle__out_plan_make(): fills in the plan's `elements`, which are already allocated. */
void needle__out_plan_list(needle__out_plan *plan);

/* Returns the number of the leaf at which a path to a scalar ends. */
size_t needle__out_plan_leaf(const needle__out_plan *plan, const needle__path *path);

#endif
