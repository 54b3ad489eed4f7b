#include "index/build/diff.h"

#include <assert.h>

#include "base/memory.h"
#include "base/system.h"
#include "index/build/column_binding.h"
#include "index/build/included_update.h"
#include "index/build/key_checks.h"
#include "index/build/key_promotion.h"
#include "index/build/publish.h"

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static needle_status digest_of(const needle__field *field, uint64_t *out, needle_error *err)
{
    needle__buf stored = {0};
    if (field)
        needle__field_encode(field, &stored);
    *out = field ? needle__hash(stored.data, stored.size, 0) : 0;
    needle_status st = needle__buf_status(&stored, err);
    needle__buf_release(&stored);
    return st;
}

static needle_status check_origin(const needle__update *u, const needle__source *source, needle_error *err)
{
    const char *was = u->next.table_id, *now = source->table_id;
    if (!u->base || same_text(was, now))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EINVAL,
                        "the index at %s follows %s%s, not %s%s; build a new index elsewhere",
                        u->index_root->root, was ? "the table " : "plain files", was ? was : "",
                        now ? "the table " : "plain files", now ? now : "");
}

/* Every indexed column must still be there, with keys that mean what they did. */
static needle_status follow_columns(needle__update *u, const needle__field *table, needle_error *err)
{
    const needle__settings *settings = &u->next.settings;
    for (size_t i = 0; i < settings->column_count; i++) {
        const needle__indexed_column *column = &settings->columns[i];
        const needle__path *old = needle__update_base_path(u, column);
        const needle__field *was = old ? old->field : NULL;
        needle__path path;
        NEEDLE__TRY(needle__settings_locate(column, table, true, &path, err));
        if (!path.field && !column->implied)
            return needle__settings_missing(column, table, err);
        bool keyed = column->role != NEEDLE__ROLE_TIME &&
                     (column->role != NEEDLE__ROLE_INPUT || column->kind >= NEEDLE__AGGREGATE_MIN);
        if (keyed && was && path.field && was->type != NEEDLE__NULL &&
            !needle__key_compatible(was, path.field))
            return needle__fail(err, NEEDLE_EUNSUPPORTED,
                                "the %s \"%s\" has changed to a type with other keys; build a new index",
                                needle__settings_role_name(column->role), column->name);
    }
    NEEDLE__TRY(needle__update_follow_expressions(u, table, err));
    NEEDLE__TRY(needle__settings_compare(settings, &u->given, table, err));
    return needle__update_add_dimensions(u, &u->given, table, err);
}

/* Sets `changed` for all that is not about single files. */
static needle_status adopt(needle__update *u, const needle__source *source, bool *changed, needle_error *err)
{
    NEEDLE__TRY(check_origin(u, source, err));
    if (source->schema)
        NEEDLE__TRY(u->base ? follow_columns(u, source->schema, err)
                            : needle__settings_pin(&u->next.settings, source->schema, err));
    const needle__field *schema = source->schema;
    if (schema && u->base)
        NEEDLE__TRY(needle__key_promotion_follow(u, source->schema, &schema, err));
    uint64_t old_schema, new_schema, old_mapping = u->next.mapping;
    NEEDLE__TRY(digest_of(u->rules.table, &old_schema, err));
    NEEDLE__TRY(digest_of(schema, &new_schema, err));
    NEEDLE__TRY(digest_of(source->name_mapping, &u->next.mapping, err));
    *changed = !u->base || u->rescan || old_schema != new_schema || old_mapping != u->next.mapping ||
               !same_text(u->next.as_of, source->as_of);
    u->next.table_id = source->table_id;
    u->next.as_of = source->as_of;
    u->next.indexed_at = (uint64_t)needle__wall_ms();
    u->rules.table = schema;
    u->rules.name_mapping = source->name_mapping;
    u->memo = source->memo;
    return needle__included_follow(u, changed, err);
}

needle_status needle__diff_same_values(const needle__file_entry *entry, const needle__source_file *file,
                                       bool *out, needle_error *err)
{
    needle__buf names = {0};
    needle__fragment_encode_names((const char *)entry->names.next, entry->tag, file->values,
                                  file->value_count, &names);
    *out = needle__bytes_compare(needle__buf_bytes(&names), entry->names) == 0;
    needle_status st = needle__buf_status(&names, err);
    needle__buf_release(&names);
    return st;
}

needle_status needle__diff_is_current(const needle__file_entry *entry, const needle__source_file *file,
                                      bool *out, needle_error *err)
{
    needle__identity identity;
    needle__fragment_stored_identity(entry, &identity);
    *out = file->has_identity ? needle__identity_equal(&identity, &file->identity)
                              : identity.size == file->identity.size;
    return *out ? needle__diff_same_values(entry, file, out, err) : NEEDLE_OK;
}

/* A file whose deleted rows the source must give. */
typedef struct {
    const needle__source_file *file;
    needle__row_ranges *rows;
    needle__pending_file *rescan; /* wanted only if the index does not suit the new rows; or NULL */
    needle__mark *mark;
} masking;

typedef struct {
    needle__update *update;
    needle__source *source;
    needle__diff *diff;
    masking *maskings;
    size_t masking_count;
    size_t known_count;
    bool idle; /* a table is at the snapshot that the index has */
} comparison;

/* A table's files never change, but a restored copy has a new time, which lookups refuse. Only a build with
 * nothing else to do checks for that, so that following a commit costs nothing for each old file. */
static bool was_restored(const comparison *c, const needle__file_entry *entry)
{
    needle__identity was, is;
    needle__fragment_file_identity(entry, &was);
    return c->idle && needle__uri_is_local(entry->uri) &&
           needle__store_stat(c->update->job.store, entry->uri, &is, &c->update->job.control, NULL) ==
               NEEDLE_OK &&
           is.size == was.size && !needle__identity_equal(&was, &is);
}

/* A table's name mapping changes with each new or renamed column, mostly without touching old files' ids. */
static needle_status has_current_ids(const needle__update *u, const needle__source_file *file,
                                     const needle__live_file *known, bool *out, needle_error *err)
{
    const needle__schema *schema;
    *out = !(known->entry.record->flags & NEEDLE__FILE_MAPPED_IDS) ||
           u->base->registry.mapping == u->next.mapping;
    if (*out || !u->rules.name_mapping)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__fragment_schema(known->member->fragment, known->entry.record->schema, &schema,
                                        &u->job.control, err));
    *out = needle__binding_has_ids(u->rules.name_mapping, &schema->root, file);
    return NEEDLE_OK;
}

static needle_status note_leaving(comparison *c, const needle__live_file *known, bool gone, needle_error *err)
{
    needle__diff *diff = c->diff;
    if (!diff->leaving)
        diff->leaving = needle__arena_alloc(&c->update->arena, c->known_count, sizeof *diff->leaving);
    if (!diff->leaving)
        return needle__no_memory(err);
    diff->leaving[diff->leaving_count] = *known;
    diff->leaving[diff->leaving_count++].gone = gone;
    return NEEDLE_OK;
}

static needle_status compare_file(comparison *c, const needle__source_file *file,
                                  const needle__live_file *known, needle_error *err)
{
    const needle__update *u = c->update;
    needle__mark *mark = known ? &known->member->marks[known->number] : NULL;
    needle__row_ranges *deleted = NULL;
    needle__pending_file *scan = NULL;
    bool keep = false, for_deletes = false;
    if (known) {
        NEEDLE__TRY(needle__diff_is_current(&known->entry, file, &keep, err));
        keep = keep && !u->rescan && !mark->unchecked && !known->entry.moved &&
               known->entry.record->flags & NEEDLE__FILE_CHECKSUMS && !was_restored(c, &known->entry);
        if (keep)
            NEEDLE__TRY(has_current_ids(u, file, known, &keep, err));
        /* Aggregates and included columns leave deleted rows out. */
        bool omits_deleted = u->next.settings.spec.covering || needle__settings_include(&u->next.settings);
        for_deletes = keep && mark->deletes != file->deletes && omits_deleted;
        keep &= !for_deletes;
        mark->dropped = !keep;
        if (!keep)
            NEEDLE__TRY(note_leaving(c, known, false, err));
    }
    if (!keep) {
        scan = &c->diff->scans[c->diff->scan_count++];
        scan->file = file;
        deleted = &scan->deleted;
    } else if (mark->deletes != file->deletes) {
        mark->deletes = file->deletes;
        mark->deleted = (needle__row_ranges){0};
        deleted = &mark->deleted;
    }
    c->diff->unchanged += keep;
    c->diff->changed |= deleted != NULL;
    if (deleted && file->deletes)
        c->maskings[c->masking_count++] = (masking){file, deleted, for_deletes ? scan : NULL, mark};
    return NEEDLE_OK;
}

static needle_status compare_files(comparison *c, const needle__live_file *known, needle_error *err)
{
    const needle__source_file *file = c->source->files;
    const needle__live_file *known_end = known + c->known_count;
    for (size_t left = c->source->file_count; left > 0 || known < known_end;) {
        int order; /* of the source's next file against the index's; a list that has ended sorts last */
        if (left == 0)
            order = 1;
        else if (known == known_end)
            order = -1;
        else
            order = strcmp(file->uri, known->entry.uri);
        if (order > 0) {
            known->member->marks[known->number].dropped = true;
            NEEDLE__TRY(note_leaving(c, known, true, err));
            c->diff->dropped++;
            c->diff->changed = true;
        } else {
            if (left > 1 && strcmp(file->uri, file[1].uri) >= 0)
                return needle__fail(err, NEEDLE_EINVAL, "%s is listed twice, or out of order", file[1].uri);
            NEEDLE__TRY(compare_file(c, file++, order == 0 ? known : NULL, err));
            left--;
        }
        known += order >= 0;
    }
    return NEEDLE_OK;
}

static needle_status read_deletes(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const comparison *c = context;
    needle__row_range *row_ranges = NULL;
    size_t count = 0;
    NEEDLE__TRY(needle__control_check(&c->update->job.control, err));
    NEEDLE__TRY(c->source->deleted_rows(c->source, c->maskings[task].file, &row_ranges, &count, err));
    ((void **)(void *)c->update->borrowed.data)[task] = row_ranges;
    *c->maskings[task].rows = (needle__row_ranges){row_ranges, needle__row_ranges_order(row_ranges, count)};
    assert(needle__row_ranges_are_ordered(*c->maskings[task].rows));
    return NEEDLE_OK;
}

/* Whether what the index holds of a file suits its new deleted rows. */
static bool suits_deletes(const needle__update *u, needle__row_ranges was, needle__row_ranges now)
{
    if (!u->next.settings.spec.covering)
        return needle__included_survive(was, now);
    return now.count == was.count &&
           (now.count == 0 || memcmp(now.items, was.items, now.count * sizeof *now.items) == 0);
}

/* A delete file may apply to a whole partition or table, and yet hit few of its files. */
static void spare_untouched(const comparison *c)
{
    needle__diff *diff = c->diff;
    for (const masking *m = c->maskings; m < c->maskings + c->masking_count; m++) {
        if (!m->rescan || !suits_deletes(c->update, m->mark->deleted, *m->rows))
            continue;
        m->mark->dropped = false;
        m->mark->deletes = m->file->deletes;
        m->mark->deleted = *m->rows;
        m->rescan->file = NULL;
        diff->unchanged++;
    }
    size_t kept = 0;
    for (size_t i = 0; i < diff->scan_count; i++) {
        if (diff->scans[i].file)
            diff->scans[kept++] = diff->scans[i];
    }
    diff->scan_count = kept;
}

needle_status needle__update_diff(needle__update *u, needle__source *source, needle__diff *out,
                                  needle_error *err)
{
    *out = (needle__diff){.scans = needle__arena_alloc(&u->arena, source->file_count, sizeof *out->scans)};
    comparison c = {.update = u,
                    .source = source,
                    .diff = out,
                    .maskings = needle__arena_alloc(&u->arena, source->file_count, sizeof *c.maskings),
                    .idle = source->as_of && same_text(u->next.as_of, source->as_of)};
    if (!out->scans || !c.maskings)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__update_draft(u, u->base ? &u->base->state : NULL, err));
    NEEDLE__TRY(adopt(u, source, &out->changed, err));

    needle__live_file *known;
    needle_status st = needle__update_files(u, &known, &c.known_count, err);
    if (st == NEEDLE_OK)
        st = compare_files(&c, known, err);
    free(known);
    NEEDLE__TRY(st);
    if (!needle__buf_zeros(&u->borrowed, c.masking_count * sizeof(void *)))
        return needle__no_memory(err);
    NEEDLE__TRY(needle__parallel(c.masking_count, u->job.threads, read_deletes, &c, err));
    spare_untouched(&c);
    return out->scan_count > 0 ? needle__update_check_name(u, err) : NEEDLE_OK;
}
