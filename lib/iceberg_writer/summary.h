/* The counts in a snapshot's summary, as the specification's Appendix F names them. */
#ifndef NEEDLE_ICEBERG_WRITER_SUMMARY_H
#define NEEDLE_ICEBERG_WRITER_SUMMARY_H

#include "source/iceberg/manifest.h"

enum { NEEDLE__ICE_COUNTERS = 9 };

/* Counts the files that a commit adds, or those that it removes; {0} is none. */
typedef struct {
    uint64_t counts[NEEDLE__ICE_COUNTERS];
} needle__ice_tally;

void needle__ice_tally_add(needle__ice_tally *tally, const needle__ice_entry *file);

/* Adds the counts to `summary`, with each total that the `parent` snapshot has. `parent` may be NULL. False
 * when out of memory. */
bool needle__ice_summarize(json_t *summary, const json_t *parent, const needle__ice_tally *added,
                           const needle__ice_tally *removed);

#endif
