/* An annotation is what a file's writer said about a field beyond its type, such as a time zone or a
 * coordinate system. Annotations never affect a value that Needle returns, and no index stores them. They
 * travel with a field from a reader to the Parquet writer, so that other engines see a rewritten column as
 * they saw the original. */
#ifndef NEEDLE_COLUMN_ANNOTATION_H
#define NEEDLE_COLUMN_ANNOTATION_H

#include "base/arena.h"
#include "base/buf.h"

/* How Parquet stores a value, where its logical type does not tell. Indexes store these numbers, so they
 * never change. */
typedef enum {
    NEEDLE__STORAGE_USUAL = 0,
    NEEDLE__STORAGE_DURATION = 1,
    NEEDLE__STORAGE_SECONDS = 2,         /* a time or timestamp that counts seconds */
    NEEDLE__STORAGE_DATE64 = 3,          /* a date that counts milliseconds */
    NEEDLE__STORAGE_INTERVAL = 4,        /* months, days and unsigned milliseconds */
    NEEDLE__STORAGE_SIGNED_INTERVAL = 5, /* the same with signed milliseconds */
    NEEDLE__STORAGE_MONTHS = 6,          /* an interval as one INT32 */
    NEEDLE__STORAGE_INT128 = 7,          /* lowest byte first */
    NEEDLE__STORAGE_UINT128 = 8,
    NEEDLE__STORAGE_VARIANT = 9,
    NEEDLE__STORAGE_INT96 = 10,
    NEEDLE__STORAGE_UTC_TIME = 11,
    NEEDLE__STORAGE_CONVERTED_ONLY =
        12, /* a timestamp with no LogicalType, which some take for a local time */
    NEEDLE__STORAGE_COUNT
} needle__storage;

typedef enum {
    NEEDLE__NOTE_LOGICAL_TYPE,   /* a Parquet LogicalType that has no counterpart here, as Thrift */
    NEEDLE__NOTE_GEO,            /* the column's member of GeoParquet's footer entry */
    NEEDLE__NOTE_ZONE,           /* the time zone in which Arrow shows an instant */
    NEEDLE__NOTE_EXTENSION,      /* the name of an Arrow extension type */
    NEEDLE__NOTE_EXTENSION_DATA, /* the parameters of that extension type */
    NEEDLE__NOTE_SPARK_TYPE,     /* as JSON */
    NEEDLE__NOTE_SPARK_METADATA, /* as JSON: comments, collations and the like */
    NEEDLE__NOTE_COUNT
} needle__note;

/* {0} is the empty annotation. */
typedef struct needle__annotation {
    needle__bytes notes[NEEDLE__NOTE_COUNT];
    needle__storage storage;
    int32_t converted;     /* a Parquet ConvertedType that has no counterpart here; 0 for none */
    int32_t list_size;     /* of an Arrow list of fixed size; 0 for others */
    bool primary_geometry; /* in GeoParquet */
    bool conflicting;      /* files disagree on what the values mean, so no one file can hold them */
} needle__annotation;

/* Makes a deep copy in `arena`. Returns NULL when out of memory. */
needle__annotation *needle__annotation_copy(needle__arena *arena, const needle__annotation *annotation);

bool needle__annotation_equal(const needle__annotation *a, const needle__annotation *b);

/* Returns the annotation that holds for the values of two fields together. Each flag tells whether that field
 * holds text. The result borrows the notes of `a` and `b`. */
needle__annotation needle__annotation_merge(const needle__annotation *a, bool a_is_text,
                                            const needle__annotation *b, bool b_is_text);

#endif
