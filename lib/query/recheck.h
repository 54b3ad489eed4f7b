/* Asking a store whether the files of cached rows are still the versions that were indexed. */
#ifndef NEEDLE_QUERY_RECHECK_H
#define NEEDLE_QUERY_RECHECK_H

#include "query/query_internal.h"

/* Reads one byte, past the disk cache, of each remote file that the query has yet to return rows of. It sends
 * the reads in one wave, and fails as a read of rows would. */
needle_status needle__recheck_files(needle_query *q, needle__traffic *traffic, needle_error *err);

#endif
