/* Writing sorted rows as one included object, in bounded memory. A build without NEEDLE_WITH_WRITER refuses
 * to. */
#ifndef NEEDLE_INDEX_BUILD_INCLUDED_WRITER_H
#define NEEDLE_INDEX_BUILD_INCLUDED_WRITER_H

#include "column/column.h"
#include "index/build/update.h"

/* A batch for the writer has the included columns, and then these two columns of uint64. */
enum {
    NEEDLE__INCLUDED_ORDER, /* the hash of the row's key << 32 | the number of its file */
    NEEDLE__INCLUDED_ROW,   /* its number in that file */
    NEEDLE__INCLUDED_EXTRAS
};

typedef struct needle__included_writer needle__included_writer;

needle_status needle__included_writer_open(const needle__update *update, needle__included_writer **out,
                                           needle_error *err);
void needle__included_writer_close(needle__included_writer *writer); /* discards an unfinished object */

/* Adds rows, which rise in their order column until needle__included_writer_end_run() is called. All batches
 * of a run have one schema. */
needle_status needle__included_writer_add(needle__included_writer *writer, const needle__column *batch,
                                          needle_error *err);
needle_status needle__included_writer_end_run(needle__included_writer *writer, needle_error *err);

/* Stores the object. Call it after the end of the last run. */
needle_status needle__included_writer_finish(needle__included_writer *writer, needle__ref *ref,
                                             needle_error *err);

#endif
