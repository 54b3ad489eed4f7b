/* The target is the place that a dataset is written to. It never looks complete before it is.
 *
 * A new local folder is filled under a hidden name beside its final name, and then renamed. An empty
 * folder that exists, or a prefix of an object store, is filled in place. Until then it holds a file
 * UNFINISHED.parquet, which is not Parquet, so that any reader of the dataset fails and names that file. */
#ifndef NEEDLE_PREPARE_TARGET_H
#define NEEDLE_PREPARE_TARGET_H

#include "base/arena.h"
#include "store/store.h"

#define NEEDLE__MARKER_STEM "UNFINISHED"
enum { NEEDLE__RUN_DIGITS = 16 }; /* of the hexadecimal number that names one run of an update */

/* {0} is closed. */
typedef struct {
    needle_store *store;
    const needle__control *control;
    const char *uri;
    const char *folder; /* where the files go until they are published */
    needle__arena arena;
    const char *marker;
    const char **files;
    size_t file_count, file_capacity;
    int lock;     /* on the hidden folder */
    bool locked;  /* whether `lock` is open */
    bool claimed; /* all that `folder` holds is this job's unfinished output */
} needle__target;

/* Returns NEEDLE_EEXISTS if `uri` holds anything. The arguments must outlive the target, which the caller
 * closes after a failure too. */
needle_status needle__target_open(needle__target *target, needle_store *store, const char *uri,
                                  const needle__control *control, needle_error *err);

/* Gives the URI at which to write the file `name`, and the URI that the file will have once it is
 * published. `name` may include folders. */
needle_status needle__target_file(needle__target *target, const char *name, const char **now,
                                  const char **final, needle_error *err);

needle_status needle__target_publish(needle__target *target, needle_error *err);
void needle__target_close(needle__target *target); /* removes what was not published */

/* These return NULL when out of memory. The second names the hidden folder ".NAME.suffix" beside `path`. */
const char *needle__target_join(needle__arena *arena, const char *folder, const char *name);
char *needle__target_beside(needle__arena *arena, const char *path, const char *suffix);

bool needle__target_make_folders(char *path);         /* false with errno set */
void needle__target_empty_folder(const char *folder); /* leaves only the marker */

#endif
