/* The inside of an update, for the files of this folder.
 *
 * Every writer follows one course. It starts from the published snapshot, edits a draft of the fragments and
 * their marks, perhaps adds a fragment, and publishes. Objects carry the generation that they were written
 * for, so once that is published, any that its registry does not name can never be needed, and is swept. */
#ifndef NEEDLE_INDEX_BUILD_UPDATE_INTERNAL_H
#define NEEDLE_INDEX_BUILD_UPDATE_INTERNAL_H

#include "index/build/fragment_builder.h"
#include "index/read/snapshot_internal.h"

/* A fragment of the draft. */
typedef struct {
    needle__fragment_ref ref;
    needle__fragment *fragment;
    needle__mark *marks; /* one for each file */
} needle__draft_fragment;

struct needle__update {
    needle__job job;
    needle__index_root *index_root;
    needle__arena arena;
    uint64_t started_ns;
    uint64_t checkpoint_ns;    /* of scanning, before the first checkpoint */
    const char *fragment_name; /* the caller's, or NULL */
    needle_index_spec given;
    int lock; /* -1: none is held */
    bool made_root;
    bool amended;          /* the settings or the data differ from the base's */
    bool rescan;           /* under the new settings, no file's postings can be kept */
    bool epoch_unit_given; /* in this run, and not only remembered */
    bool same_files;       /* no file joins or leaves, so the schema stays */
    bool alone;            /* it scans by itself, not in shares */

    needle__snapshot *base; /* NULL for a new index */
    needle__snapshot *published;
    needle__registry next; /* publishing fills in its totals and objects */
    needle__indexing_rules rules;
    needle__bytes data; /* where the files came from: a series of strings */
    needle__bytes memo;
    needle__draft_fragment *members; /* with room for one more */
    size_t member_count;
    needle__fragment *added;
    needle__ref unpublished[2]; /* a fragment and a state, to remove on closing if their ids are set */
    needle__buf borrowed;       /* pointers to free on closing */

    pthread_mutex_t indexers_lock; /* guards the builder of feeds, and their count */
    needle__builder *builder;
    uint64_t indexer_count;
};

enum {
    NEEDLE__UPDATE_EXISTING = 1, /* NEEDLE_ENOTFOUND unless there is an index */
    NEEDLE__UPDATE_UNLOCKED = 2  /* it will not publish */
};

/* `spec` may be NULL. A new index gets its settings from it. */
needle_status needle__update_start(const char *root, const needle_index_spec *spec,
                                   const needle_job_options *opts, unsigned flags, needle__update **out,
                                   needle_error *err);

/* Takes the base's fragments as the draft, with the marks, data, memo and forgotten keys of `state`, which is
 * NULL for a new index. */
needle_status needle__update_draft(needle__update *update, const needle__state *state, needle_error *err);

/* A file of the draft that is not dropped. */
typedef struct {
    needle__draft_fragment *member;
    uint64_t number;
    needle__file_entry entry;
    bool gone;   /* the source has no file of its URI */
    bool paired; /* with a file that may be the same under another URI */
} needle__live_file;

/* By URI. The caller frees *out, also after a failure. */
needle_status needle__update_files(needle__update *update, needle__live_file **out, size_t *count,
                                   needle_error *err);

/* Adds files of the draft to a builder, without their forgotten keys. `files[i]` gets the number i, unless it
 * is NULL. If `renamed` is not NULL, it also gets the URI and identity of `renamed[i]`. */
needle_status needle__update_merge(needle__update *update, needle__builder *builder,
                                   const needle__live_file *const *files,
                                   const needle__source_file *const *renamed, size_t count,
                                   needle_error *err);

/* Names a new object, and starts writing it. Close the writer also after a failure. */
needle_status needle__update_create(const needle__update *update, needle__ref_kind kind, needle__ref *ref,
                                    needle__object_writer *writer, const needle__control *control,
                                    needle_error *err);

/* Writes a builder as an object. A checkpoint has a `note`, and cannot be cancelled. */
needle_status needle__update_write(const needle__update *update, needle__builder *builder,
                                   needle__ref_kind kind, const needle__buf *note, needle__ref *ref,
                                   needle_error *err);

/* NEEDLE_EEXISTS if a fragment with live files has the name that the caller chose. */
needle_status needle__update_check_name(const needle__update *update, needle_error *err);

/* Adds a fragment, with empty marks, as the draft's last member. The second writes it first. */
needle_status needle__update_attach(needle__update *update, const needle__ref *objects, size_t object_count,
                                    needle_error *err);
needle_status needle__update_add(needle__update *update, needle__builder *builder, needle_error *err);

/* Writes the draft as the sections of a state. `schema` may be NULL. */
needle_status needle__update_write_state(const needle__update *update, const needle__field *schema,
                                         needle__object_writer *writer, needle_error *err);

/* The schema of plain files: their columns united, and then those of their Hive folders. */
needle_status needle__update_schema(needle__update *update, const needle__live_file *files, size_t count,
                                    const needle__field **out, needle_error *err);
needle_status needle__update_publish(needle__update *update, needle_error *err);

#define needle__update_lost(update, err)                                                             \
    needle__fail((err), NEEDLE_ECONFLICT, "another writer changed the index at %s first; try again", \
                 (update)->index_root->root)

/* NEEDLE_ECONFLICT if the registry is no longer the one that the update started from. */
needle_status needle__update_check_registry(const needle__update *update, needle_error *err);

/* Once the state is written: NEEDLE_ECONFLICT if publishing could overwrite another writer's registry. */
needle_status needle__update_check_race(const needle__update *update, needle_error *err);

/* Ends a report with `fragment`, `seconds` and the stats. Takes `json` over; `report` may be NULL. */
needle_status needle__update_report(needle__update *update, needle__buf *json, char **report,
                                    needle_error *err);

/* A file to scan, or whose mask is new. */
typedef struct {
    const needle__source_file *file;
    needle__row_ranges deleted;
    const needle__live_file *origin; /* NULL, or the same file under its old URI, which spares the scan */
} needle__pending_file;

typedef struct {
    needle__pending_file *scans; /* by URI */
    size_t scan_count;
    needle__live_file *leaving; /* the files that were gone or changed */
    size_t leaving_count;
    uint64_t dropped;
    uint64_t moved;
    uint64_t unchanged;
    uint64_t resumed;
    bool changed;
} needle__diff;

/* Makes the draft, and marks in it all that has become of its files in `source`. */
needle_status needle__update_diff(needle__update *update, needle__source *source, needle__diff *out,
                                  needle_error *err);

/* The same for folders, globs and files, or with none those of the last build. Close *source, unless it is
 * NULL, also after a failure. */
needle_status needle__update_from_data(needle__update *update, const char *const *data, size_t data_count,
                                       needle__source **source, needle__diff *diff, needle_error *err);

/* The stored form of the data: each item normalized, with a NUL after it. */
needle_status needle__update_spell_data(needle__update *update, const char *const *data, size_t count,
                                        needle__bytes *out, needle_error *err);

/* Whether `known`, from needle__update_files(), has this version of the file. */
needle_status needle__update_holds(const needle__live_file *known, size_t count,
                                   const needle__source_file *file, bool *out, needle_error *err);

/* Sets the `origin` of each plain file to scan that the index knows under another URI. `data_moved` says that
 * the data is not where it was. */
needle_status needle__update_find_moved(needle__update *update, needle__diff *diff, bool data_moved,
                                        needle_error *err);

/* Lists the plain files of the last build's data, as they are now. Close *out as needle__update_from_data()
 * says. */
needle_status needle__update_relist(needle__update *update, needle__source **out, needle_error *err);

/* Whether the index read the same version of the same file, with the same partition values. */
needle_status needle__diff_is_current(const needle__file_entry *entry, const needle__source_file *file,
                                      bool *out, needle_error *err);

needle_status needle__diff_same_values(const needle__file_entry *entry, const needle__source_file *file,
                                       bool *out, needle_error *err);

/* Scans files into a new builder, numbered by their positions. With `resumed`, it keeps checkpoints, and
 * counts the files that earlier ones supplied. Close *out also after a failure. */
needle_status needle__update_scan(needle__update *update, needle_store *store,
                                  const needle__pending_file *files, size_t count, uint64_t *resumed,
                                  needle__builder **out, needle_error *err);

/* Gives the added fragment its files' deletes, publishes if anything changed, and reports as a build does. */
needle_status needle__update_conclude(needle__update *update, const needle__diff *diff, char **report,
                                      needle_error *err);

#endif
