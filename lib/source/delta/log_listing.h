/* Lists the folder _delta_log, and tells its files apart by their names ("File Types"). The listing alone
 * decides what is read, so _last_checkpoint may be missing, stale or damaged. */
#ifndef NEEDLE_SOURCE_DELTA_LOG_LISTING_H
#define NEEDLE_SOURCE_DELTA_LOG_LISTING_H

#include <inttypes.h>

#include "source/delta/snapshot.h"

#define NEEDLE__DELTA_LOG "_delta_log"
#define NEEDLE__DELTA_VERSION "%020" PRId64

enum { NEEDLE__DELTA_FILE_LIMIT = 1 << 30 }; /* bytes of one JSON file of the log */

typedef enum {
    NEEDLE__DELTA_COMMIT,
    NEEDLE__DELTA_CHECKSUM,
    NEEDLE__DELTA_CHECKPOINT
} needle__delta_log_kind;

typedef struct {
    const char *uri;
    const char *name; /* the end of `uri` */
    needle__identity identity;
    needle__delta_log_kind kind;
    int64_t version;
    int64_t part, part_count; /* both are 1, but for a multi-part checkpoint */
    bool is_json;
} needle__delta_log_file;

typedef struct {
    needle__arena arena;
    needle__delta_log_file *files; /* by version, kind, number of parts, and part */
    size_t count, capacity;
    int64_t newest; /* the highest version that any file speaks of, or -1 */
} needle__delta_listing;

/* Lists the files of `from` and later versions. `out` starts zeroed. Release it also after a failure. */
needle_status needle__delta_list(const needle__delta_table *table, int64_t from, needle__delta_listing *out,
                                 needle_error *err);
void needle__delta_listing_release(needle__delta_listing *listing); /* leaves {0} */

/* The first such file, or NULL. */
const needle__delta_log_file *needle__delta_listing_find(const needle__delta_listing *listing,
                                                         int64_t version, needle__delta_log_kind kind);

/* The first part of the newest checkpoint that has all its parts, or NULL. The other parts follow it. */
const needle__delta_log_file *needle__delta_listing_checkpoint(const needle__delta_listing *listing);

/* Fails with a message for a commit that does not exist, and for the checkpoint that could stand in for it.
 */
needle_status needle__delta_fail_missing(const needle__delta_table *table,
                                         const needle__delta_listing *listing, int64_t version,
                                         needle_error *err);

/* The caller frees the result, which is NULL when out of memory. */
char *needle__delta_commit_uri(const needle__delta_table *table, int64_t version);

#endif
