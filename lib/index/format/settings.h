/* The settings of an index: which columns it indexes, as its first build was told. The functions here
 * parse, compare and store the settings, and find their columns in a schema. */
#ifndef NEEDLE_INDEX_FORMAT_SETTINGS_H
#define NEEDLE_INDEX_FORMAT_SETTINGS_H

#include <cjson/cJSON.h>

#include <needle/index.h>

#include "column/epoch.h"
#include "column/field.h"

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

typedef struct {
    const char *name;
    needle__column_role role;
    needle__aggregate_kind kind; /* for an input, the kind of the aggregate that reads it */
    bool implied;                /* a default column, which is used only if the data has it */
    bool exact;                  /* a copy of the settings' `exact` */
    bool sorted;                 /* a dimension that serves ranges */
    bool has_id;                 /* in a table, the column is followed by its field id */
    int32_t id;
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

/* Appends the dotted name of a column, such as "a.b". */
void needle__settings_path_name(const needle__field *root, const needle__path *path, needle__buf *out);

const char *needle__settings_role_name(needle__column_role role);

#endif
