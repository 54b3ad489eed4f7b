/* Making one object of a fragment in bounded memory. Files and their postings may come in any order and on
 * any thread, from row indexers (row_indexer.h) or from other fragments (fragment_merge.h). A builder
 * needs no registry. */
#ifndef NEEDLE_INDEX_BUILD_FRAGMENT_BUILDER_H
#define NEEDLE_INDEX_BUILD_FRAGMENT_BUILDER_H

#include <needle/index.h>

#include "index/format/fragment.h"
#include "index/format/settings.h"
#include "index/format/state.h"

/* The store, limits and hooks with which one change to an index works. */
typedef struct {
    needle_store *store;
    needle__control control;
    uint64_t memory_bytes;
    size_t threads;
    bool threads_given; /* the caller set `threads`, so no more may run, even to wait */
    const char *spill;  /* the folder for temporary files */
} needle__job;

/* How rows become postings. */
typedef struct {
    const needle__settings *settings;
    const needle__field *table;        /* the schema of a table, or NULL for plain files */
    const needle__field *name_mapping; /* the source's name mapping, or NULL */
    const needle__field *folders;      /* its children give Hive columns their types; NULL: all are text */
    bool judges_times;                 /* an integer time must be plausible in its unit */
    needle__forgotten forgotten;
} needle__indexing_rules;

typedef struct needle__builder needle__builder;

/* Opens a builder for an object that will hold one of `ranges` ranges of hashes. `job` and `rules` must
 * outlive the builder. */
needle_status needle__builder_open(const needle__job *job, const needle__indexing_rules *rules,
                                   uint64_t ranges, needle__builder **out, needle_error *err);
void needle__builder_close(needle__builder *builder); /* accepts NULL */

const needle__job *needle__builder_job(const needle__builder *builder);
const needle__indexing_rules *needle__builder_rules(const needle__builder *builder);

/* Makes room for files up to this number. That must be done before their postings are added. */
needle_status needle__builder_expect(needle__builder *builder, uint64_t file, needle_error *err);

/* Copies a file's entry into the dictionary. The builder sets the spans in `record` itself. */
needle_status needle__builder_add_file(needle__builder *builder, uint64_t file, needle__file_record record,
                                       needle__bytes names, needle__bytes schema, needle__bytes map,
                                       needle_error *err);

/* A builder is sound if it has lost no posting to a failure. It is whole if it is sound, and every
 * expected file has been added. */
bool needle__builder_is_whole(const needle__builder *builder);
bool needle__builder_is_sound(const needle__builder *builder);

/* The number of postings so far. Those of a lane count only once the lane has been left. */
uint64_t needle__builder_postings(const needle__builder *builder);

/* Postings are added through a lane, which is a shard of the builder's sorters that one thread holds at a
 * time. */
size_t needle__builder_take_lane(needle__builder *builder);
void needle__builder_leave_lane(needle__builder *builder, size_t lane);

/* `tie` is (file number << 32 | order of this posting among those of its key in that file). */
needle_status needle__builder_add_posting(needle__builder *builder, size_t lane, size_t table,
                                          needle__bytes key, uint64_t hash, uint64_t tie, needle__bytes body,
                                          needle_error *err);

/* Adds a posting of the key's table whose key is known only by its digest. `entry` is the same for all
 * postings of that key, and differs from that of any other key with the digest. */
needle_status needle__builder_add_digest(needle__builder *builder, size_t lane, uint64_t digest,
                                         uint64_t entry, uint64_t tie, needle__bytes body, needle_error *err);

/* Lets the builder store digests in place of keys, if the keys turn out to suit that (digest_choice.h). */
void needle__builder_allow_digests(needle__builder *builder);

/* Leaves a table out, if readers can do without it, as they can without a sidecar's dimension. */
bool needle__builder_give_up(needle__builder *builder, size_t table);

/* Adds a posting that says only that a file holds a forgotten key. With `key` NULL, it says that the file
 * has hidden rows whose keys the index does not know. */
needle_status needle__builder_add_hidden(needle__builder *builder, size_t lane,
                                         const needle__forgotten_key *key, uint64_t tie, needle_error *err);

/* Writes the sections of a fragment. It can be called only once. The dictionary is left out if no file was
 * added. */
needle_status needle__builder_write(needle__builder *builder, needle__object_writer *writer,
                                    const needle__control *control, needle_error *err);

#endif
