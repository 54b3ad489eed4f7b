/* Deciding when a listing of plain files may be published. A job that merges files writes its output and
 * removes its inputs at different moments, and a listing in between has their rows twice or not at all.
 *
 * A listing has settled once it has stayed the same for the settle time. A folder that keeps getting files
 * never does. After a longer wait, its files that have been there for the settle time are published alone,
 * provided that none of them has been removed or changed for twice as long. A merge whose steps lie within
 * the settle time is then published either whole or not at all. A folder that keeps losing files too counts
 * as settled after a still longer wait. merges.h guards against the merges that this lets through. */
#ifndef NEEDLE_INDEX_FOLLOW_SETTLE_H
#define NEEDLE_INDEX_FOLLOW_SETTLE_H

#include "source/source.h"

typedef enum {
    NEEDLE__UNSETTLED,
    NEEDLE__PARTLY_SETTLED, /* only its files that are not young may be published */
    NEEDLE__SETTLED
} needle__settledness;

/* What the listings so far have shown. Set `settle_ns`, and zero the rest. Times are monotonic. */
typedef struct {
    uint64_t settle_ns;
    struct needle__sighting *files; /* those of the last listing, by digest */
    size_t count;
    uint64_t listed_ns;  /* 0 before the first listing */
    uint64_t changed_ns; /* when a listing last differed from the one before */
    uint64_t removed_ns; /* when a file that was not young last left or changed */
    uint64_t waiting_ns; /* when the first change was seen that is not published; 0 if there is none */
} needle__settling;

/* Identifies one version of a file. */
uint64_t needle__settling_digest(const needle__source_file *file);

/* Takes note of a listing that has just been made. */
needle_status needle__settling_observe(needle__settling *settling, const needle__source *listing,
                                       needle_error *err);

/* These three judge the last listing. The last gives the time at which another listing could find it settled.
 */
needle__settledness needle__settling_judge(const needle__settling *settling);
bool needle__settling_is_young(const needle__settling *settling, const needle__source_file *file);
uint64_t needle__settling_due_ns(const needle__settling *settling);

/* Notes that the index holds what needle__settling_judge() allowed of the last listing. */
void needle__settling_published(needle__settling *settling);

/* Notes that a listing failed. Nothing is known of that time, so the next listing starts the wait anew. */
void needle__settling_reset(needle__settling *settling);

#endif
