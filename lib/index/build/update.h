/* An update is one change to an index. It holds the writer's lock, and publishes at most once. This file
 * opens and closes updates.
 *
 * Every writer takes the same steps. It starts from the published snapshot (the base), edits a draft of
 * the fragments and their marks, perhaps adds a fragment, and publishes. Each object carries the
 * generation that it was written for. Once that generation is published, an object that its registry does
 * not name can never be needed, and a sweep removes it. */
#ifndef NEEDLE_INDEX_BUILD_UPDATE_H
#define NEEDLE_INDEX_BUILD_UPDATE_H

#include <needle/index.h>

#include "index/build/update_internal.h"
#include "index/read/snapshot.h"

/* `spec` and `opts` are the caller's size-versioned structs. NEEDLE_ECONFLICT if the lock is taken. */
needle_status needle__update_open(const char *root, const needle_index_spec *spec,
                                  const needle_job_options *opts, needle__update **out, needle_error *err);
void needle__update_close(needle__update *update); /* accepts NULL; discards what was not published */

/* Returns `status`, or NEEDLE_ECONFLICT if the update missed an object because another writer published
 * meanwhile, and swept that object away. `update` may be NULL. */
needle_status needle__update_outcome(const needle__update *update, needle_status status, needle_error *err);

/* These give what a source needs in order to open. The results live as long as the update. */
needle_store *needle__update_store(const needle__update *update);
const needle__control *needle__update_control(const needle__update *update);
const char *needle__update_table_id(const needle__update *update); /* NULL: a new index, or plain files */

enum {
    NEEDLE__UPDATE_EXISTING = 1, /* NEEDLE_ENOTFOUND unless there is an index */
    NEEDLE__UPDATE_UNLOCKED = 2  /* it will not publish */
};

/* Opens an update as needle__update_open() does, with the flags above. `spec` may be NULL. A new index
 * gets its settings from the spec. */
needle_status needle__update_start(const char *root, const needle_index_spec *spec,
                                   const needle_job_options *opts, unsigned flags, needle__update **out,
                                   needle_error *err);

/* Takes the base's fragments as the draft, with the marks, data, memo and forgotten keys of `state`, which is
 * NULL for a new index. */
needle_status needle__update_draft(needle__update *update, const needle__state *state, needle_error *err);

/* Names a new object, and starts writing it. Close the writer also after a failure. */
needle_status needle__update_create(const needle__update *update, needle__ref_kind kind, needle__ref *ref,
                                    needle__object_writer *writer, const needle__control *control,
                                    needle_error *err);

/* A file of the draft that is not dropped. */
typedef struct {
    needle__draft_fragment *member;
    uint64_t number;
    needle__file_entry entry;
    bool gone;   /* the source has no file of its URI */
    bool paired; /* with a file that may be the same under another URI */
} needle__live_file;

/* Lists the live files of the draft in order of URI. The caller frees *out, also after a failure. */
needle_status needle__update_files(needle__update *update, needle__live_file **out, size_t *count,
                                   needle_error *err);

#endif
