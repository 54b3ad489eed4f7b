#include "index/build/build.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "index/build/data_listing.h"
#include "index/build/epoch_check.h"
#include "index/build/parallel_scan.h"
#include "index/build/publish.h"
#include "index/build/skipped_files.h"
#include "index/build/table_update.h"
#include "index/build/tiers.h"

/* Whether all that this build did was to fail again on the files that the last one skipped. */
static needle_status is_repetition(const needle__update *u, const needle__diff *diff, uint64_t skipped,
                                   bool *out, needle_error *err)
{
    needle__bytes before;
    *out = false;
    /* What a build in shares has written is only removed by publishing. */
    if (!u->base || !u->unpublished[0].id || u->amended || skipped < diff->scan_count ||
        diff->unchanged != u->base->registry.totals.files)
        return NEEDLE_OK;
    NEEDLE__TRY(
        needle__object_read(&u->base->state.object, NEEDLE__SECTION_MEMO, 0, &before, &u->job.control, err));
    *out = needle__bytes_compare(before, u->memo) == 0;
    return NEEDLE_OK;
}

needle_status needle__update_conclude(needle__update *u, const needle__diff *diff, char **report,
                                      needle_error *err)
{
    uint64_t rows = 0, null_keys = 0;
    for (uint64_t i = 0; u->added && i < u->added->file_count; i++) {
        needle__file_entry file;
        NEEDLE__TRY(needle__fragment_file(u->added, i, &file, &u->job.control, err));
        if (!diff->scans || !diff->scans[i].origin) {
            rows += file.record->rows;
            null_keys += file.record->null_keys;
        }
        if (diff->scans)
            u->members[u->member_count - 1].marks[i] =
                (needle__mark){.deletes = diff->scans[i].file->deletes, .deleted = diff->scans[i].deleted};
    }
    uint64_t skipped;
    bool repetition;
    NEEDLE__TRY(needle__epoch_check_added(u, err));
    NEEDLE__TRY(needle__skipped_settle(u, &skipped, err));
    if (skipped > 0 && skipped == diff->scan_count && diff->unchanged == 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "none of the data's Parquet files can be read");
    NEEDLE__TRY(is_repetition(u, diff, skipped, &repetition, err));
    u->member_count -= repetition;
    bool changed = diff->changed && !repetition;
    u->files_skipped = skipped;
    if (changed) {
        NEEDLE__TRY(needle__update_publish(u, err));
        needle__tiers_merge(u);
    }
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_bool(&json, "changed", changed);
    needle__json_uint(&json, "files_scanned",
                      diff->scan_count -
                          NEEDLE__MIN(diff->resumed + diff->moved + skipped, diff->scan_count));
    needle__json_uint(&json, "files_resumed", diff->resumed);
    needle__json_uint(&json, "files_moved", diff->moved);
    needle__json_uint(&json, "files_dropped", diff->dropped);
    needle__json_uint(&json, "files_unchanged", diff->unchanged);
    needle__json_uint(&json, "files_skipped", skipped);
    needle__json_uint(&json, "rows", rows);
    needle__json_uint(&json, "null_keys", null_keys);
    return needle__update_report(u, &json, report, err);
}

needle_status needle__update_carry_out(needle__update *u, const needle__source *source, needle__diff *diff,
                                       char **report, needle_error *err)
{
    u->lake_store = source->store;
    if (diff->scan_count > 0) {
        needle__builder *builder;
        needle_status st = needle__update_scan(u, source->store ? source->store : u->job.store, diff->scans,
                                               diff->scan_count, &diff->resumed, &builder, err);
        if (st == NEEDLE_OK)
            st = needle__update_add(u, builder, err);
        needle__builder_close(builder);
        NEEDLE__TRY(st);
    }
    return needle__update_conclude(u, diff, report, err);
}

needle_status needle__update_apply(needle__update *update, needle__source *source, char **report,
                                   needle_error *err)
{
    if (report)
        *report = NULL;
    needle__diff diff;
    NEEDLE__TRY(needle__update_diff(update, source, &diff, err));
    return needle__update_carry_out(update, source, &diff, report, err);
}

needle_status needle__update_from_input(needle__update *u, const needle__build_input *input,
                                        needle__source **source, needle__diff *diff, needle_error *err)
{
    if (input->table)
        return needle__update_from_table(u, input->table, source, diff, err);
    return needle__update_from_data(u, input->data, input->data_count, source, diff, err);
}

static needle_status build(const char *root, const needle__build_input *input, const needle_index_spec *spec,
                           const needle_job_options *opts, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    needle__update *update;
    needle__source *source;
    needle__diff diff;
    NEEDLE__TRY(needle__update_open(root, spec, opts, &update, err));
    update->alone = true;
    needle_status st = needle__update_from_input(update, input, &source, &diff, err);
    if (st == NEEDLE_OK)
        st = needle__update_carry_out(update, source, &diff, report, err);
    st = needle__update_outcome(update, st, err);
    needle__update_close(update);
    if (source)
        source->close(source);
    return st;
}

needle_status needle_index_build(const char *root, const char *const *data, size_t data_count,
                                 const needle_index_spec *spec, const needle_job_options *opts, char **report,
                                 needle_error *err)
{
    return build(root, &(needle__build_input){.data = data, .data_count = data_count}, spec, opts, report,
                 err);
}

needle_status needle_iceberg_index(const char *root, const needle_iceberg_table *table,
                                   const needle_index_spec *spec, const needle_job_options *opts,
                                   char **report, needle_error *err)
{
    needle__table_address address;
    if (report)
        *report = NULL;
    NEEDLE__TRY(needle__table_address_of_iceberg(table, &address, err));
    return build(root, &(needle__build_input){.table = &address}, spec, opts, report, err);
}

void needle__update_set_folders(needle__update *u, const needle__field *folders)
{
    u->rules.folders = folders;
}

static needle_status open_indexers_builder(needle__update *u, needle_error *err)
{
    if (u->next.table_id)
        return needle__fail(err, NEEDLE_EINVAL, "the index at %s follows the table %s, not plain files",
                            u->index_root->root, u->next.table_id);
    if (!u->members)
        NEEDLE__TRY(needle__update_draft(u, u->base ? &u->base->state : NULL, err));
    return needle__builder_open(&u->job, &u->rules, 1, &u->builder, err);
}

needle_status needle__update_row_indexer(needle__update *u, const needle__field *schema,
                                         const needle__partition_value *values, size_t value_count,
                                         needle__row_indexer **out, needle_error *err)
{
    *out = NULL;
    pthread_mutex_lock(&u->indexers_lock);
    needle_status st = u->builder ? NEEDLE_OK : open_indexers_builder(u, err);
    uint64_t number = u->indexer_count++;
    pthread_mutex_unlock(&u->indexers_lock);
    NEEDLE__TRY(st);
    return needle__row_indexer_open(u->builder, number, schema, values, value_count, (needle__row_ranges){0},
                                    0, out, err);
}

needle_status needle__update_commit(needle__update *u, const char *data, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    if (!u->builder || !needle__builder_is_whole(u->builder))
        return needle__fail(err, NEEDLE_EINVAL, "%s",
                            u->builder ? "a file was not finished, so it cannot be indexed"
                                       : "there are no files to index");
    needle__diff diff = {.scan_count = u->indexer_count, .dropped = u->next.totals.files, .changed = true};
    u->member_count = 0;
    u->next.root = u->index_root->root;
    u->next.indexed_at = (uint64_t)needle__wall_ms();
    NEEDLE__TRY(needle__update_spell_data(u, &data, 1, &u->data, err));
    NEEDLE__TRY(needle__update_add(u, u->builder, err));
    return needle__update_conclude(u, &diff, report, err);
}
