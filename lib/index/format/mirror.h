/* The sparse local copies through which remote objects are read. */
#ifndef NEEDLE_INDEX_FORMAT_MIRROR_H
#define NEEDLE_INDEX_FORMAT_MIRROR_H
#include "base/error.h"
#include <stdbool.h>
#include <stdint.h>

/* The folder for the objects of the index at `root`, below `given` or else the user's cache folder. NULL if
 * the user has none. The caller frees *out. */
needle_status needle__mirror_folder(const char *given, const char *root, char **out, needle_error *err);

/* A file of `size` bytes for the object at `uri`: in `folder`, or failing that in memory. */
needle_status needle__mirror_open(const char *folder, const char *uri, uint64_t size, int *fd,
                                  needle_error *err);

/* Removes the copies that `keep` turns down. Whoever has one mapped keeps it. */
void needle__mirror_prune(const char *folder, bool (*keep)(const void *context, const char *name),
                          const void *context);

#endif
