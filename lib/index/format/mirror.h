/* Creating and removing mirrors. A mirror is a sparse local file through which a remote index object is
 * mapped. object_wave.h fills in its pages as they are needed. */
#ifndef NEEDLE_INDEX_FORMAT_MIRROR_H
#define NEEDLE_INDEX_FORMAT_MIRROR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Names the folder for the mirrors of the index at `root`. It lies below `given`, or else below the user's
 * cache folder. *out is NULL if the user has no cache folder, and the caller frees it. */
needle_status needle__mirror_folder(const char *given, const char *root, char **out, needle_error *err);

/* Opens a file of `size` bytes for the object at `uri`. The file is in `folder`, or failing that in
 * memory. Once half of the process's descriptors are in use it is in memory too, and *keep is false: the
 * caller should map it for writing, and close it. */
needle_status needle__mirror_open(const char *folder, const char *uri, uint64_t size, int *fd, bool *keep,
                                  needle_error *err);

/* Removes the mirrors for which `keep` returns false. A process that has such a mirror mapped can go on
 * using it. */
void needle__mirror_prune(const char *folder, bool (*keep)(const void *context, const char *name),
                          const void *context);

#endif
