/* Recognising a merge of plain files whose job has written its output, but not yet removed its inputs.
 *
 * A new file is such an output if it holds the sampled rows of smaller files of its partition. It is held
 * back while they are listed. Once some of them have left the index's files, neither the output nor the rest
 * of the inputs give the right rows, so the whole listing must wait. A folder may also hold rows twice for
 * good, and therefore no file is held back for longer than a limit. */
#ifndef NEEDLE_INDEX_FOLLOW_MERGES_H
#define NEEDLE_INDEX_FOLLOW_MERGES_H

#include "index/build/update.h"

/* What is known of the listed files. Set `limit_ns`, and zero the rest. Times are monotonic. */
typedef struct {
    uint64_t limit_ns;
    struct needle__merge_note *notes; /* by digest */
    size_t count;
    uint64_t held_ns; /* since when some file is held back; 0 if none is */
    bool torn;        /* some merge has removed a part of its inputs, and the index would lose rows */
} needle__merges;

/* Examines the files of a listing that are new. `known` are the files of the update's base, in order of URI.
 */
needle_status needle__merges_observe(needle__merges *merges, needle__update *update,
                                     const needle__source *listing, const needle__live_file *known,
                                     size_t known_count, needle_error *err);

/* Whether a file of the last listing is held back. */
bool needle__merges_holds(const needle__merges *merges, const needle__source_file *file);

/* Whether some file has been held back for as long as it may. */
bool needle__merges_overdue(const needle__merges *merges);

void needle__merges_release(needle__merges *merges);

#endif
