/* Handles local files that a listing reached by several paths, through symbolic links such as `latest`. */
#ifndef NEEDLE_SOURCE_DIRECTORY_SYMLINKS_H
#define NEEDLE_SOURCE_DIRECTORY_SYMLINKS_H

#include "source/source.h"

/* Removes each path to a file that another path also reaches, with at least the same Hive folders. Paths
 * whose folders disagree give different rows, and stay. */
needle_status needle__symlinks_deduplicate(needle__source *source, needle_error *err);

#endif
