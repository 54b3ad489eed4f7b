/* The staging area, where an update writes its new files before any reader may see them. For a local output
 * it is a hidden folder beside the output. On a store, or where no such folder can be made on the output's
 * file system, it is the output itself. A staged file's name starts with `_` and does not end in ".parquet".
 */
#ifndef NEEDLE_PREPARE_STAGED_H
#define NEEDLE_PREPARE_STAGED_H

#include "prepare/target.h"

typedef struct {
    const char *staged, *final;
} needle__staged_file;

/* {0} is closed. */
typedef struct {
    needle_store *store;
    const needle__control *control;
    const char *uri; /* of the output */
    const char *folder;
    char run[NEEDLE__RUN_DIGITS + 1]; /* random, so that no name is ever used for other bytes */
    needle__arena arena;
    needle__staged_file *files;
    size_t count, capacity;
} needle__staged_files;

/* Clears the folder beside the output of what a killed run left there. The arguments must outlive the
 * staging area, which the caller closes after a failure too. */
needle_status needle__staged_open(needle__staged_files *staging, needle_store *store, const char *uri,
                                  const needle__control *control, needle_error *err);

/* Does what needle__target_file() does. */
needle_status needle__staged_add(needle__staged_files *staging, const char *name, const char **now,
                                 const char **final, needle_error *err);

/* Makes a staged file appear, whole and durably, under its final name. */
needle_status needle__staged_promote(const needle__staged_files *staging, const needle__staged_file *file,
                                     needle_error *err);

/* Syncs the folders from that of the local file `path` up to the output. */
needle_status needle__staged_sync(const needle__staged_files *staging, const char *path, needle_error *err);

void needle__staged_close(needle__staged_files *staging); /* removes the staged files */

#endif
