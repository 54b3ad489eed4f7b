/* Fields and their logical types. A schema is a tree of fields whose root is a struct, and it lives in an
 * arena. field.c and the field_*.c files implement this header. */
#ifndef NEEDLE_COLUMN_FIELD_H
#define NEEDLE_COLUMN_FIELD_H

#include "base/arena.h"
#include "base/buf.h"
#include "column/annotation.h"

enum { NEEDLE__MAX_DEPTH = 100 }; /* levels of nesting in any schema */
enum { NEEDLE__MAX_DIGITS = 76 }; /* of a decimal */

/* The order matters: numbers, then counts of time, then what is held as bytes, then nested types.
 * field_codec.c has the numbers under which they are stored. */
typedef enum {
    NEEDLE__NULL,
    NEEDLE__BOOL,
    NEEDLE__INT,       /* width 1, 2, 4 or 8 */
    NEEDLE__UINT,      /* width 1, 2, 4 or 8 */
    NEEDLE__FLOAT,     /* width 2, 4 or 8 */
    NEEDLE__DECIMAL,   /* width 16, or 32 above 38 digits */
    NEEDLE__DATE,      /* width 4: days since 1970 */
    NEEDLE__TIME,      /* width 4 for scale 3, otherwise 8 */
    NEEDLE__TIMESTAMP, /* width 8 */
    NEEDLE__DURATION,  /* width 8; its scale may also be 0, for seconds */
    NEEDLE__UTF8,
    NEEDLE__JSON,
    NEEDLE__BINARY,
    NEEDLE__FIXED,    /* binary of `width` bytes */
    NEEDLE__UUID,     /* width 16 */
    NEEDLE__INTERVAL, /* width 16: a needle__interval */
    NEEDLE__LIST,     /* one child */
    NEEDLE__MAP,      /* one child: a struct, never null, of key and value */
    NEEDLE__STRUCT
} needle__type;

/* Arrow's month_day_nano interval. The parts are independent, since months and days vary in length. */
typedef struct {
    int32_t months;
    int32_t days;
    int64_t ns;
} needle__interval;

typedef struct needle__field {
    const char *name;
    needle__type type;
    uint32_t width;    /* bytes of one value; 0 for null, bool, variable-length and nested types */
    int32_t precision; /* of a decimal */
    int32_t scale;     /* digits after the point: of a decimal, or 3, 6 or 9 for a count of time */
    int32_t id;        /* the Parquet or Iceberg field id, if has_id */
    bool has_id;
    bool utc; /* a timestamp that names an instant, not a local time */
    bool nullable;
    /* A bit for the unit of each duration that the field was widened to hold. It is not stored. */
    uint8_t units;
    /* The value, as text, that the field has in a file that lacks it. NULL means null. */
    const char *absent;
    size_t child_count;
    struct needle__field *children;
    const needle__annotation *annotation; /* for the Parquet writer; may be NULL */
} needle__field;

static inline bool needle__field_is_bytes(const needle__field *field)
{
    return field->type >= NEEDLE__UTF8 && field->type <= NEEDLE__BINARY;
}

static inline bool needle__field_is_text(const needle__field *field)
{
    return field->type == NEEDLE__UTF8 || field->type == NEEDLE__JSON;
}

static inline bool needle__field_is_nested(const needle__field *field)
{
    return field->type >= NEEDLE__LIST;
}

/* How the children of two structs are paired. */
typedef enum { NEEDLE__BY_NAME = 0, NEEDLE__BY_ID = 1 } needle__match;

bool needle__field_pairs(const needle__field *a, const needle__field *b, needle__match match);

/* These return the position of the child called `name`, or of the child that pairs with `wanted`. They
 * return -1 if there is none. */
ptrdiff_t needle__field_find(const needle__field *parent, const char *name);
ptrdiff_t needle__field_pair(const needle__field *parent, const needle__field *wanted, needle__match match);

/* A path from the root of a schema down through structs, as child positions. */
typedef struct {
    const needle__field *field; /* the field at which the path ends */
    size_t depth;
    uint32_t steps[NEEDLE__MAX_DEPTH];
} needle__path;

/* Resolves "a" or "a.b" to a path. A name that itself holds dots wins over a nested field. Letter case
 * counts as names.h describes. NEEDLE_EINVAL lists the columns that exist. */
needle_status needle__field_resolve(const needle__field *root, const char *text, needle__path *out,
                                    needle_error *err);

/* Returns NEEDLE_EINVAL for a column `name` that `root` lacks, with a message that lists the columns of
 * `root`. */
needle_status needle__field_missing(const needle__field *root, const char *name, needle_error *err);

/* Whether a column of type `from` needs no cast to be a column of type `to`: the types are the same, and
 * the children pair in the same order. The two fields' own names, and nullability, do not matter. */
bool needle__field_same(const needle__field *from, const needle__field *to, needle__match match);

/* Returns the field's annotation, or an empty annotation if it has none. */
const needle__annotation *needle__field_annotation(const needle__field *field);

/* Whether two fields of the same shape have equal annotations, at every depth. */
bool needle__field_same_annotations(const needle__field *a, const needle__field *b);

/* Renames each later child of a struct that repeats a name, at any depth: "a", "a" become "a", "a_1". Code
 * that builds a schema from outside input must call this, because columns bind by name. Returns false when
 * out of memory. */
bool needle__field_name_apart(needle__arena *arena, needle__field *field);

/* Makes a deep copy in `arena`. Returns false when out of memory. */
bool needle__field_copy(needle__arena *arena, const needle__field *field, needle__field *out);

/* Sets the type of `out` to the narrowest type that holds two scalar types. Returns false if there is
 * none. */
bool needle__field_common(const needle__field *a, const needle__field *b, needle__field *out);

/* Widens `into`, which lives in `arena`, so that it holds the values of `other` too. Children pair by
 * name. New children go last, and a child that either field lacks becomes nullable. NEEDLE_EINVAL names a
 * column that has no common type. */
needle_status needle__field_unify(needle__arena *arena, needle__field *into, const needle__field *other,
                                  needle_error *err);

/* Like needle__field_unify(), but only adds missing fields, and gives a type to fields of type null. Other
 * types stay as they are, so they never clash. */
needle_status needle__field_complete(needle__arena *arena, needle__field *into, const needle__field *other,
                                     needle_error *err);

/* Gives `field` the type of `type`, whose children it then shares. */
void needle__field_retype(needle__field *field, const needle__field *type);

/* Appends the type's name, such as "decimal(9,2)", "timestamp_ms" or "list<utf8>". */
void needle__field_describe(const needle__field *field, needle__buf *out);

/* Appends a JSON member "schema": the `name`, `type` and `nullable` of each child of `root`. */
void needle__field_report(const needle__field *root, needle__buf *out);

/* These write and read the stored form of a field. Decoding checks everything, so that the result obeys
 * the rules above. */
void needle__field_encode(const needle__field *field, needle__buf *out);
needle_status needle__field_decode(needle__arena *arena, needle__bytes *in, needle__field *out,
                                   needle_error *err);

#endif
