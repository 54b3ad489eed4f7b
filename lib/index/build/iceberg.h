/* Indexing an Iceberg table: the table is opened as a source, and handed to an update. */
#ifndef NEEDLE_INDEX_BUILD_ICEBERG_H
#define NEEDLE_INDEX_BUILD_ICEBERG_H

#include <needle/iceberg.h>

#include "index/build/update.h"

typedef struct {
    needle__update *update;
    needle__source *source;
} needle__iceberg_update;

/* Opens the index for an update, and then the table. `w` starts zeroed. Close it also after a failure. */
needle_status needle__iceberg_update_open(needle__iceberg_update *w, const char *root,
                                          const needle_iceberg_table *table, const needle_index_spec *spec,
                                          const needle_job_options *opts, needle_error *err);
void needle__iceberg_update_close(needle__iceberg_update *w);

#endif
