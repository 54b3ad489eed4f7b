/* Remote objects: the functions of store.h for URIs. remote/ has them, and without NEEDLE_WITH_REMOTE
 * remote_off.c has them fail. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_OPERATIONS_H
#define NEEDLE_STORE_REMOTE_CLIENT_OPERATIONS_H

#include "store/handle.h"

needle_status needle__remote_stat(needle_store *store, const char *uri, needle__identity *out,
                                  const needle__control *control, needle_error *err);

/* Passes over the reads that are local. */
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
needle_status needle__remote_list(needle_store *store, const char *uri, needle__list_fn visit, void *context,
                                  const needle__control *control, needle_error *err);

typedef struct needle__multipart needle__multipart;

needle_status needle__multipart_open(needle_store *store, const char *uri, const needle__control *control,
                                     needle__multipart **out, needle_error *err);
void needle__multipart_cache(needle__multipart *upload);
needle_status needle__multipart_write(needle__multipart *upload, const void *data, size_t size,
                                      needle_error *err);
needle_status needle__multipart_commit(needle__multipart *upload, needle__identity *identity,
                                       needle_error *err);
void needle__multipart_close(needle__multipart *upload);

void needle__session_close(needle__session *session);

#endif
