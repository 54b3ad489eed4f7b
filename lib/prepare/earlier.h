/* What an output holds before an update: its data files with their provenance, and whatever an unfinished
 * run has left. */
#ifndef NEEDLE_PREPARE_EARLIER_H
#define NEEDLE_PREPARE_EARLIER_H

#include "prepare/provenance.h"

typedef enum {
    NEEDLE__OUTPUT_OTHER,   /* readers pass over it, and so does an update */
    NEEDLE__OUTPUT_DATA,    /* named as prepare names its Parquet files */
    NEEDLE__OUTPUT_FOREIGN, /* any other Parquet file */
    NEEDLE__OUTPUT_MARKER,
    NEEDLE__OUTPUT_SUCCESS,
    NEEDLE__OUTPUT_TEMPORARY /* a staged file, or the draft of one of the above */
} needle__output_kind;

#define NEEDLE__STAGED_PREFIX "_staged-"

typedef struct {
    const char *uri;
    needle__output_kind kind;
    needle__identity identity;
    needle__provenance provenance; /* of a data file */
    bool kept;                     /* a data file that is still up to date */
} needle__output_file;

/* {0} is empty. */
typedef struct {
    needle__arena arena;
    needle__output_file *files; /* by URI */
    size_t count, capacity;
    const char *mode;                /* of its first data file; NULL without one */
    needle__output_file **by_digest; /* the data files that have a digest */
    size_t digest_count;
} needle__earlier_output;

/* Lists the files below `uri`. The caller releases *out, also after a failure. */
needle_status needle__earlier_list(needle_store *store, const char *uri, const needle__control *control,
                                   needle__earlier_output *out, needle_error *err);

/* Reads the footers of the listed data files. NEEDLE_EEXISTS if `uri` is not an output of prepare, or holds a
 * Parquet file that something else wrote. A damaged file counts as out of date. */
needle_status needle__earlier_survey(needle__earlier_output *earlier, needle_store *store, const char *uri,
                                     const needle__control *control, needle_error *err);

/* Looks for a whole set of files with this digest. If there is one, it is marked as kept. */
bool needle__earlier_keep(needle__earlier_output *earlier, uint64_t digest);

size_t needle__earlier_count(const needle__earlier_output *earlier, needle__output_kind kind);
const needle__output_file *needle__earlier_find(const needle__earlier_output *earlier, const char *uri);
void needle__earlier_release(needle__earlier_output *earlier);

#endif
