/* The operations of store.h that are the same HTTP requests on every service. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_OPERATIONS_H
#define NEEDLE_STORE_REMOTE_CLIENT_OPERATIONS_H

#include "store/handle.h"

needle_status needle__remote_stat(needle_store *store, const char *uri, needle__identity *out,
                                  const needle__control *control, needle_error *err);

/* Skips the reads of local files. */
needle_status needle__remote_read(needle_store *store, const needle__read *reads, size_t count,
                                  needle__traffic *traffic, const needle__control *control,
                                  needle_error *err);
needle_status needle__remote_get(needle_store *store, const char *uri, size_t limit, needle__buf *out,
                                 needle__identity *identity, const needle__control *control,
                                 needle_error *err);
needle_status needle__remote_put(needle_store *store, const char *uri, needle__bytes data,
                                 needle__put_mode mode, const needle__identity *match,
                                 const needle__control *control, needle_error *err);
needle_status needle__remote_remove(needle_store *store, const char *uri, const needle__control *control,
                                    needle_error *err);
#endif
