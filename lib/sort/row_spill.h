/* Keeps batches of rows in a temporary file. The file has no name, so it vanishes with the process. */
#ifndef NEEDLE_SORT_ROW_SPILL_H
#define NEEDLE_SORT_ROW_SPILL_H

#include "column/arrow.h"

/* Set `folder` (NULL: $TMPDIR, or /var/tmp) and zero the rest. The file is made by the first write. */
typedef struct {
    const char *folder;
    bool open;
    int fd;
    uint64_t size;
} needle__row_spill;

needle_status needle__row_spill_write(needle__row_spill *spill, const needle__column *batch,
                                      needle_error *err);

/* Reads back, once, the batches written between two sizes of the file, and frees their disk space. */
needle_status needle__row_spill_read(const needle__row_spill *spill, const needle__field *schema,
                                     uint64_t start, uint64_t end, needle__batches *out, needle_error *err);
void needle__row_spill_release(needle__row_spill *spill);

#endif
