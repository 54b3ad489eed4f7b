/* The settings of an index: which columns it indexes, as its first build was told. The functions here
 * parse, compare and store the settings, and find their columns in a schema. */
#ifndef NEEDLE_INDEX_FORMAT_SETTINGS_H
#define NEEDLE_INDEX_FORMAT_SETTINGS_H

#include <cjson/cJSON.h>

#include <needle/index.h>

#include "column/epoch.h"
#include "column/field.h"
#include "expr/key_expr.h"

enum { NEEDLE__MAX_DIMENSIONS = 64, NEEDLE__MAX_AGGREGATES = 64 };

typedef enum {
    NEEDLE__ROLE_KEY,
    NEEDLE__ROLE_TIME,
    NEEDLE__ROLE_DIMENSION,
    NEEDLE__ROLE_INPUT
} needle__column_role;
typedef enum {
    NEEDLE__AGGREGATE_COUNT,
    NEEDLE__AGGREGATE_SUM,
    NEEDLE__AGGREGATE_MIN,
    NEEDLE__AGGREGATE_MAX
} needle__aggregate_kind;

typedef struct needle__indexed_column {
    const char *name;
    needle__column_role role;
    needle__aggregate_kind kind; /* for an input, the kind of the aggregate that reads it */
    bool implied;                /* a default column, which is used only if the data has it */
    bool exact;                  /* a copy of the settings' `exact` */
    bool sorted;                 /* a dimension that serves ranges */
    bool has_id;                 /* in a table, the column is followed by its field id */
    int32_t id;

    /* The rest is for keys and dimensions; see the end of this file. */
    const needle__key_definition *definition;
    struct needle__indexed_column *operands; /* NULL unless it is an expression, which no schema has */
    bool is_operand;
    bool is_whole_name;    /* the operand that is named like its whole expression */
    size_t members_offset; /* in a table: where members of JSON start in `name`, or 0 */
    uint32_t table;        /* in a sidecar: the number under which its postings are stored, or 0 */
} needle__indexed_column;

typedef struct {
    const char *name;
    needle__aggregate_kind kind;
    ptrdiff_t column; /* a position in the settings' columns; -1 for count(*) */
} needle__aggregate;

typedef struct {
    needle_index_spec spec;          /* as given */
    needle__indexed_column *columns; /* the keys, the time column, the dimensions, the aggregates' inputs */
    size_t column_count;
    needle__aggregate *aggregates;
    size_t aggregate_count;
    needle__epoch_unit epoch_unit; /* of an integer time column, if it was given */
    needle__field declared;        /* has a child for each of the spec's column_types */
    const int32_t *include_ids;    /* in a table, the field id of each column of the spec's `include` */
    /* The files were scanned by release 0.1.0, for which a name matched only itself, and a file's own column
     * outranked its Hive folder. The next build scans them again. */
    bool exact;
    bool whole_keys;        /* no fragment stores digests in place of keys */
    bool has_leading_parts; /* fragments have a table of postings by all parts of the key but the last */
} needle__settings;

/* What an index's covering values are computed from. */
typedef struct {
    const needle__settings *settings;
    const needle__path *paths; /* of the settings' columns in the table's schema */
} needle__covering_source;

/* These give the positions of the time column and of a dimension in the settings' columns. */
static inline size_t needle__settings_time(const needle__settings *settings)
{
    return settings->spec.key_column_count;
}

static inline size_t needle__settings_dimension(const needle__settings *settings, size_t number)
{
    return settings->spec.key_column_count + 1 + number;
}

/* The nanoseconds in one unit of the time column. For an integer column that is the epoch unit if the
 * settings have one, and otherwise it is what needle__time_unit_ns() gives. */
int64_t needle__settings_time_unit_ns(const needle__settings *settings, const needle__field *field);

/* Checks `spec` and copies it into `arena`. The spec must have the full size of its struct. */
needle_status needle__settings_parse(needle__arena *arena, const needle_index_spec *spec,
                                     needle__settings *out, needle_error *err);

/* Parses `sum(a),max(b) AS best` into the aggregates, and adds their inputs to the columns. */
needle_status needle__covering_spec_parse(needle__arena *arena, const char *text, needle__settings *settings,
                                          needle_error *err);

/* NEEDLE_EINVAL names the first setting that `given` states, and that differs from `stored`. `table` is the
 * current schema of a table, whose columns may have been renamed, or NULL. */
needle_status needle__settings_compare(const needle__settings *stored, const needle_index_spec *given,
                                       const needle__field *table, needle_error *err);

/* Whether `given` means the column that `stored` does. In a table, the name that a column had counts too,
 * unless another has taken it. */
bool needle__settings_same_column(const needle__indexed_column *stored, const needle__indexed_column *given,
                                  const needle__field *table);

/* Takes from `given` what a later build may add: an epoch unit, column types, included columns and flags. It
 * also clears `exact`. Sets *changed if the stored settings change, and *stale if postings or times may
 * change too. */
needle_status needle__settings_amend(needle__arena *arena, needle__settings *settings,
                                     const needle_index_spec *given, bool *changed, bool *stale,
                                     needle_error *err);

/* Ties each column to its field id in a table's schema. */
needle_status needle__settings_pin(needle__settings *settings, const needle__field *table, needle_error *err);

/* The first appends the JSON member "settings", and the second reads that member's value back. */
void needle__settings_write(const needle__settings *settings, needle__buf *out);
needle_status needle__settings_read(needle__arena *arena, const cJSON *json, needle__settings *out,
                                    needle_error *err);

/* Finds a column by its id if `by_id`, else by its name. `out->field` is NULL if `root` lacks it, or if it is
 * implied and has a type that does not suit. Any other such type is NEEDLE_EINVAL. */
needle_status needle__settings_locate(const needle__indexed_column *column, const needle__field *root,
                                      bool by_id, needle__path *out, needle_error *err);

/* NEEDLE_EINVAL for a column that `root` lacks, listing those that it has. */
needle_status needle__settings_missing(const needle__indexed_column *column, const needle__field *root,
                                       needle_error *err);

const char *needle__settings_role_name(needle__column_role role);

/* The rest is for keys and dimensions, and is in key_settings.c. */

static inline bool needle__settings_is_keyed(const needle__indexed_column *column)
{
    return column->role == NEEDLE__ROLE_KEY || column->role == NEEDLE__ROLE_DIMENSION;
}

/* The number of a column's operands. Only an expression has any. */
static inline size_t needle__settings_operand_count(const needle__indexed_column *column)
{
    return column->operands ? column->definition->operand_count : 0;
}

/* Makes the column of a key or dimension from its definition. */
needle_status needle__settings_define(needle__arena *arena, const char *text, needle__column_role role,
                                      needle__indexed_column *out, needle_error *err);

/* Finds a column by its name, whatever its type. `members`, which may be NULL, gets the members of JSON that
 * follow the path. NEEDLE_EINVAL lists the columns that exist. */
needle_status needle__settings_resolve(const needle__indexed_column *column, const needle__field *root,
                                       needle__path *out, const char **members, needle_error *err);

/* The members of JSON that follow the path that needle__settings_locate() gives, or NULL. */
const char *needle__settings_members(const needle__indexed_column *column, const needle__field *root,
                                     bool by_id);

/* Places a key or dimension in a schema, and types it. Only if `strict` is a missing operand an error. */
needle_status needle__settings_source(needle__arena *arena, const needle__indexed_column *column,
                                      const needle__field *root, bool by_id, bool strict,
                                      needle__key_source *out, needle_error *err);

/* Ties one column, or the operands of an expression, to field ids in a table's schema. */
needle_status needle__settings_pin_column(needle__indexed_column *column, const needle__field *table,
                                          needle_error *err);

/* The position in `earlier` settings of a column of later ones, or -1 if it has been added since. */
ptrdiff_t needle__settings_counterpart(const needle__settings *earlier, const needle__indexed_column *column);

/* Adds the dimensions of `given` that the settings lack, and makes sorted those that it wants sorted. Sets
 * *changed if there are any. `table` is the current schema of a table, or NULL. */
needle_status needle__settings_add_dimensions(needle__arena *arena, needle__settings *settings,
                                              const needle_index_spec *given, const needle__field *table,
                                              bool *changed, needle_error *err);

/* These store and restore how a table's operands and key paths are tied to its fields. */
void needle__settings_write_operands(const needle__settings *settings, needle__buf *out);
void needle__settings_read_operands(const cJSON *json, needle__settings *settings);

#endif
