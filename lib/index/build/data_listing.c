#include "index/build/data_listing.h"

#include <inttypes.h>

#include "base/memory.h"
#include "index/build/column_binding.h"
#include "index/build/hive_types.h"
#include "index/build/key_checks.h"
#include "index/build/moved_files.h"
#include "index/build/public_data.h"
#include "index/build/skipped_files.h"
#include "index/build/table_update.h"
#include "parquet/metadata/pandas.h"
#include "parquet/scan.h"
#include "source/directory/directory.h"
#include "source/directory/non_parquet.h"
#include "store/uri.h"

/* Takes the buffer over. */
static needle_status keep_data(needle__update *u, needle__buf *stored, needle_status st, needle__bytes *out,
                               needle_error *err)
{
    *out = (needle__bytes){stored->failed ? NULL : needle__arena_copy(&u->arena, stored->data, stored->size),
                           stored->size};
    needle__buf_release(stored);
    return st == NEEDLE_OK && !out->next ? needle__no_memory(err) : st;
}

needle_status needle__update_spell_data(needle__update *u, const char *const *data, size_t count,
                                        needle__bytes *out, needle_error *err)
{
    needle__buf stored = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++) {
        char *uri = NULL;
        st = data && data[i] && *data[i] ? needle__uri_normalize(data[i], &uri, err)
                                         : needle__fail(err, NEEDLE_EINVAL, "a path to the data is empty");
        if (uri)
            needle__buf_append(&stored, uri, strlen(uri) + 1);
        free(uri);
    }
    return keep_data(u, &stored, st, out, err);
}

static needle_status recall_data(needle__update *u, needle__bytes *out, needle_error *err)
{
    *out = (needle__bytes){0};
    if (u->base)
        NEEDLE__TRY(
            needle__object_read(&u->base->state.object, NEEDLE__SECTION_DATA, 0, out, &u->job.control, err));
    if (out->left == 0 || out->next[out->left - 1] != '\0')
        return needle__fail(err, NEEDLE_EINVAL, "no data is given, and the index at %s remembers none",
                            u->index_root->root);
    needle__buf items = {0};
    for (size_t at = 0; at < out->left; at += strlen((const char *)out->next + at) + 1) {
        const char *item = needle__relocate(u->base->relocation, (const char *)out->next + at, &u->arena);
        items.failed |= !item;
        if (item)
            needle__buf_append(&items, item, strlen(item) + 1);
    }
    return keep_data(u, &items, NEEDLE_OK, out, err);
}

static int compare_to_file(const void *uri, const void *file)
{
    return strcmp(uri, ((const needle__live_file *)file)->entry.uri);
}

const needle__live_file *needle__update_find_file(const needle__live_file *known, size_t count,
                                                  const char *uri)
{
    return count > 0 ? bsearch(uri, known, count, sizeof *known, compare_to_file) : NULL;
}

needle_status needle__update_holds(const needle__live_file *known, size_t count,
                                   const needle__source_file *file, bool *out, needle_error *err)
{
    const needle__live_file *found = needle__update_find_file(known, count, file->uri);
    *out = false;
    return found ? needle__diff_is_current(&found->entry, file, out, err) : NEEDLE_OK;
}

needle_status needle__update_base_files(needle__update *u, needle__live_file **out, size_t *count,
                                        needle_error *err)
{
    *out = NULL;
    *count = 0;
    if (!u->base)
        return NEEDLE_OK;
    bool drafted = u->members != NULL;
    if (!drafted)
        NEEDLE__TRY(needle__update_draft(u, &u->base->state, err));
    needle_status st = needle__update_files(u, out, count, err);
    if (!drafted) { /* the diff makes its own */
        u->members = NULL;
        u->member_count = 0;
    }
    return st;
}

static needle_status flag_indexed(needle__update *u, const needle__source *source, bool *flags,
                                  needle_error *err)
{
    needle__live_file *known;
    size_t count;
    needle_status st = needle__update_base_files(u, &known, &count, err);
    for (size_t i = 0; st == NEEDLE_OK && i < source->file_count; i++)
        st = needle__update_holds(known, count, &source->files[i], &flags[i], err);
    free(known);
    return st;
}

/* Hive and Athena give their files no suffix, and a later build must not read all of them again. */
static needle_status sift(needle__update *u, needle__source *source, needle_error *err)
{
    bool reads = false, *indexed = NULL;
    for (size_t i = 0; u->base && !reads && i < source->file_count; i++)
        reads = needle__non_parquet_needs_read(&source->files[i]);
    if (reads) {
        indexed = needle__arena_alloc(&u->arena, source->file_count, sizeof *indexed);
        NEEDLE__TRY(indexed ? flag_indexed(u, source, indexed, err) : needle__no_memory(err));
    }
    return needle__non_parquet_remove(source, indexed, u->job.store, &u->job.control, err);
}

needle_status needle__data_list(const needle__index_root *index_root, needle__bytes data, bool recalled,
                                const needle__control *control, needle__source **out, needle_error *err)
{
    size_t count = 0;
    *out = NULL;
    for (size_t i = 0; i < data.left; i++)
        count += data.next[i] == '\0';
    const char **items = needle__calloc(count, sizeof *items);
    if (!items)
        return needle__no_memory(err);
    for (size_t i = 0, at = 0; i < count; at += strlen(items[i++]) + 1)
        items[i] = (const char *)data.next + at;
    needle_status st = needle__directory_list(index_root->store, items, count, index_root->root, recalled,
                                              control, out, err);
    free(items);
    return st;
}

/* Close *out, unless it is NULL, also after a failure. */
static needle_status list_data(needle__update *u, needle__bytes data, bool recalled, needle__source **out,
                               needle_error *err)
{
    needle__field *folders = needle__arena_alloc(&u->arena, 1, sizeof *folders);
    if (!folders)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__data_list(u->index_root, data, recalled, &u->job.control, out, err));
    if (u->following)
        NEEDLE__TRY(u->following->admit(u->following->context, u, data, *out, err));
    NEEDLE__TRY(sift(u, *out, err));
    needle__folder_rules rules = {.arena = &u->arena,
                                  .store = u->job.store,
                                  .control = &u->job.control,
                                  .declared = &u->next.settings.declared,
                                  .kept = u->base ? u->base->table.schema : NULL,
                                  .time_column = u->next.settings.spec.time_column};
    NEEDLE__TRY(needle__folders_type(&rules, *out, folders, err));
    u->rules.folders = folders;
    return NEEDLE_OK;
}

needle_status needle__update_relist(needle__update *u, needle__source **out, needle_error *err)
{
    *out = NULL;
    needle__bytes stored;
    NEEDLE__TRY(recall_data(u, &stored, err));
    return list_data(u, stored, true, out, err);
}

/* Names that must be columns of some file, and that no file has shown yet. */
typedef struct {
    const char *name; /* NULL once it is found */
    const char *role;
    bool is_key_path;
} sought;

typedef struct {
    const needle__update *update;
    sought *items;
    size_t count, left;
    needle_error lacking;
} search;

static needle_status resolve(const sought *item, needle__scan *scan, needle_error *err)
{
    const needle__field *root = &needle__scan_schema(scan)->root;
    needle__path path;
    const char *members;
    return item->is_key_path ? needle__key_path_resolve(root, item->name, &path, &members, err)
                             : needle__field_resolve(root, item->name, &path, err);
}

static void note_lacking(search *s, const sought *item, needle__scan *scan, const char *uri)
{
    if (needle__pandas_check(needle__scan_footer(scan), item->name, &s->lacking) == NEEDLE_OK)
        (void)resolve(item, scan, &s->lacking);
    needle__error_add_prefix(&s->lacking, NEEDLE_EINVAL, "%s: %s", needle__uri_show(uri).text, item->role);
}

static needle_status search_file(search *s, const needle__source_file *file, needle_error *err)
{
    const needle__job *job = &s->update->job;
    needle__scan *scan;
    needle_status st = needle__scan_open(job->store, file->uri, &file->identity, &job->control, &scan, err);
    if (st != NEEDLE_OK) /* scanning reports a damaged file */
        return needle__is_damage(st) ? NEEDLE_OK : st;
    for (size_t i = s->count; i-- > 0;) {
        sought *item = &s->items[i];
        if (!item->name)
            continue;
        if (resolve(item, scan, NULL) == NEEDLE_OK ||
            needle__binding_value_named(file->values, file->value_count, item->name)) {
            item->name = NULL;
            s->left--;
        } else {
            note_lacking(s, item, scan, file->uri);
        }
    }
    needle__scan_close(scan);
    return NEEDLE_OK;
}

/* A column other than a key may be missing from some files. Footers tell, before hours of scanning, whether
 * it is missing from all. */
static needle_status check_columns(needle__update *u, const needle__source *source, needle_error *err)
{
    const needle__settings *settings = &u->next.settings;
    search s = {.update = u};
    s.items = needle__arena_alloc(&u->arena, settings->column_count + settings->declared.child_count,
                                  sizeof *s.items);
    if (!s.items)
        return needle__no_memory(err);
    for (size_t i = settings->spec.key_column_count; i < settings->column_count; i++) {
        const needle__indexed_column *column = &settings->columns[i];
        if (!column->implied && !needle__update_base_path(u, column))
            s.items[s.count++] =
                (sought){column->name, needle__settings_role_name(column->role), column->definition != NULL};
    }
    for (size_t i = 0; !u->base && i < settings->declared.child_count; i++)
        s.items[s.count++] = (sought){settings->declared.children[i].name, "--column-type", false};
    s.left = s.count;
    for (size_t i = 0; s.left > 0 && i < source->file_count; i++)
        NEEDLE__TRY(search_file(&s, &source->files[i], err));
    if (s.left == 0 || s.lacking.status == NEEDLE_OK)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EINVAL, "%s", s.lacking.message);
}

needle_status needle__update_from_data(needle__update *u, const char *const *data, size_t data_count,
                                       needle__source **source, needle__diff *diff, needle_error *err)
{
    *source = NULL;
    needle__table_address table;
    bool is_table;
    NEEDLE__TRY(needle__update_find_table(u, data, data_count, &table, &is_table, err));
    if (is_table) {
        NEEDLE__TRY(needle__update_from_table(u, &table, source, diff, err));
        diff->changed |= u->amended;
        return NEEDLE_OK;
    }
    needle__bytes stored;
    NEEDLE__TRY(data_count > 0 ? needle__update_spell_data(u, data, data_count, &stored, err)
                               : recall_data(u, &stored, err));
    NEEDLE__TRY(needle__update_withhold_secrets(u, &stored, err));
    NEEDLE__TRY(list_data(u, stored, data_count == 0, source, err));
    if ((*source)->file_count == 0 && !u->base)
        return needle__fail(err, NEEDLE_ENOTFOUND, "%s holds no Parquet files", (const char *)stored.next);
    /* An unmounted volume looks like an empty folder. */
    if ((*source)->file_count == 0 && u->following && u->base->registry.totals.files > 0)
        return needle__fail(err, NEEDLE_ENOTFOUND,
                            "%s holds no Parquet files, so the index stays as it is; if they are meant to be "
                            "gone, update it once without following",
                            (const char *)stored.next);
    NEEDLE__TRY(check_columns(u, *source, err));
    NEEDLE__TRY(needle__update_check_expressions(u, *source, err));
    bool had_skipped = u->memo.left > 0;
    NEEDLE__TRY(needle__update_diff(u, *source, diff, err));
    bool moved = needle__bytes_compare(stored, u->data) != 0;
    if (u->alone)
        NEEDLE__TRY(needle__update_find_moved(u, diff, moved, err));
    if (diff->dropped > 0 && (moved || (*source)->file_count == 0))
        needle__control_log(&u->job.control, NEEDLE_LOG_WARNING,
                            "%" PRIu64 " indexed files are not among the data given, and leave the index",
                            diff->dropped);
    u->amended |= moved || (u->base && u->base->elsewhere);
    u->next.root = u->index_root->root;
    diff->changed |= u->amended || had_skipped;
    u->data = stored;
    return NEEDLE_OK;
}
