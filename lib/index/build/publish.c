#include "index/build/publish.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "index/build/included_update.h"
#include "index/build/key_checks.h"
#include "index/build/publish_race.h"
#include "index/build/table_schema.h"
#include "index/read/stats.h"

enum { REPORT_ENTRIES = 100000 }; /* the most that a report passes over, to count keys exactly */

needle_status needle__update_write(const needle__update *u, needle__builder *builder, needle__ref_kind kind,
                                   const needle__buf *note, needle__ref *ref, needle_error *err)
{
    const needle__control *control = note ? NULL : &u->job.control;
    if (kind == NEEDLE__REF_FRAGMENT && needle__update_allows_digests(u))
        needle__builder_allow_digests(builder);
    needle__object_writer writer;
    needle_status st = needle__update_create(u, kind, ref, &writer, control, err);
    if (st == NEEDLE_OK)
        st = needle__builder_write(builder, &writer, control, err);
    if (st == NEEDLE_OK && note)
        st = needle__object_add(&writer, NEEDLE__SECTION_CHECKPOINT, 0, note, 0, err);
    if (st == NEEDLE_OK)
        st = needle__object_commit(&writer, ref->id, &ref->size, err);
    needle__object_writer_close(&writer);
    return st;
}

static bool is_live(const needle__draft_fragment *member)
{
    for (uint64_t i = 0; i < member->fragment->file_count; i++) {
        if (!member->marks[i].dropped)
            return true;
    }
    return false;
}

needle_status needle__update_check_name(const needle__update *u, needle_error *err)
{
    for (size_t i = 0; u->fragment_name && i < u->member_count; i++) {
        if (strcmp(u->members[i].ref.name, u->fragment_name) == 0 && is_live(&u->members[i]))
            return needle__fail(err, NEEDLE_EEXISTS, "the index already has a fragment named \"%s\"",
                                u->fragment_name);
    }
    return NEEDLE_OK;
}

needle_status needle__update_attach(needle__update *u, const needle__ref *objects, size_t object_count,
                                    needle_error *err)
{
    NEEDLE__TRY(needle__update_check_name(u, err));
    char made[64];
    snprintf(made, sizeof made, "%06" PRIu64 "-%08" PRIx64, objects->generation, objects->id >> 32);
    needle__fragment_ref ref = {
        .name = needle__arena_text(&u->arena, u->fragment_name ? u->fragment_name : made),
        .objects = needle__arena_copy(&u->arena, objects, object_count * sizeof *objects),
        .object_count = object_count};
    if (!ref.name || !ref.objects)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__index_root_open_fragment(u->index_root, &ref, &u->next.settings, &u->added,
                                                 &u->job.control, err));
    needle__object_wave wave = {0};
    needle__fragment_want_files(u->added, &wave);
    NEEDLE__TRY(needle__object_wave_run(&wave, &u->job.control, err));
    needle__mark *marks = needle__arena_alloc(&u->arena, u->added->file_count, sizeof *marks);
    if (!marks)
        return needle__no_memory(err);
    u->members[u->member_count++] = (needle__draft_fragment){ref, u->added, marks, NULL};
    return NEEDLE_OK;
}

needle_status needle__update_add(needle__update *u, needle__builder *builder, needle_error *err)
{
    needle__control_progress(&u->job.control, "write", 0, 1);
    NEEDLE__TRY(needle__update_write(u, builder, NEEDLE__REF_FRAGMENT, NULL, &u->unpublished[0], err));
    needle__control_progress(&u->job.control, "write", 1, 1);
    return needle__update_attach(u, &u->unpublished[0], 1, err);
}

static needle_status write_mask(needle__object_writer *writer, needle__row_ranges row_ranges,
                                needle__span *place, needle_error *err)
{
    assert(writer->section.kind == NEEDLE__SECTION_MASKS);
    assert((writer->offset - writer->section.offset) % sizeof *row_ranges.items == 0);
    *place = (needle__span){(writer->offset - writer->section.offset) / sizeof *row_ranges.items,
                            row_ranges.count};
    return needle__object_write(writer, row_ranges.items, row_ranges.count * sizeof *row_ranges.items, err);
}

static needle_status write_marks(const needle__update *u, needle__buf *stored, needle__object_writer *writer,
                                 needle_error *err)
{
    NEEDLE__TRY(needle__object_begin(writer, NEEDLE__SECTION_MASKS, 0, err));
    for (const needle__draft_fragment *member = u->members; member < u->members + u->member_count; member++) {
        for (uint64_t file = 0; file < member->fragment->file_count; file++) {
            const needle__mark *mark = &member->marks[file];
            uint64_t flags = mark->dropped ? NEEDLE__MARK_DROPPED : 0;
            flags |= mark->unchecked ? NEEDLE__MARK_UNCHECKED : 0;
            if (!flags && !mark->deletes && !mark->deleted.count && !mark->forgotten.count)
                continue;
            needle__stored_mark record = {member->ref.objects->id, file, flags, mark->deletes, {0}, {0}};
            if (!mark->dropped) {
                NEEDLE__TRY(write_mask(writer, mark->deleted, &record.deleted, err));
                NEEDLE__TRY(write_mask(writer, mark->forgotten, &record.forgotten, err));
            }
            needle__buf_append(stored, &record, sizeof record);
        }
    }
    NEEDLE__TRY(needle__object_end(writer, 0, err));
    size_t count = stored->size / sizeof(needle__stored_mark);
    if (count > 1)
        qsort(stored->data, count, sizeof(needle__stored_mark), needle__state_compare_marks);
    return needle__object_add(writer, NEEDLE__SECTION_MARKS, 0, stored, count, err);
}

static needle_status write_bytes(needle__object_writer *writer, needle__section_kind kind,
                                 needle__bytes bytes, needle_error *err)
{
    return needle__object_add(writer, kind, 0,
                              &(needle__buf){.data = (uint8_t *)bytes.next, .size = bytes.left}, 0, err);
}

static needle_status write_sections(const needle__update *u, const needle__field *schema,
                                    needle__buf *scratch, needle__object_writer *writer, needle_error *err)
{
    const needle__forgotten *forgotten = &u->rules.forgotten;
    if (schema)
        needle__field_encode(schema, scratch);
    NEEDLE__TRY(needle__object_add(writer, NEEDLE__SECTION_TABLE, 0, scratch, 0, err));
    NEEDLE__TRY(write_bytes(writer, NEEDLE__SECTION_DATA, u->data, err));
    NEEDLE__TRY(write_bytes(writer, NEEDLE__SECTION_MEMO, u->memo, err));
    NEEDLE__TRY(needle__object_begin(writer, NEEDLE__SECTION_FORGOTTEN, 0, err));
    NEEDLE__TRY(needle__object_write(writer, forgotten->salt, sizeof forgotten->salt, err));
    NEEDLE__TRY(
        needle__object_write(writer, forgotten->keys, forgotten->count * sizeof *forgotten->keys, err));
    NEEDLE__TRY(needle__object_end(writer, forgotten->count, err));
    scratch->size = 0;
    return write_marks(u, scratch, writer, err);
}

needle_status needle__update_write_state(const needle__update *u, const needle__field *schema,
                                         needle__object_writer *writer, needle_error *err)
{
    needle__buf scratch = {0};
    needle_status st = write_sections(u, schema, &scratch, writer, err);
    needle__buf_release(&scratch);
    return st;
}

static needle__registry_totals total_up(const needle__live_file *files, size_t count)
{
    needle__registry_totals totals = {.files = count};
    for (const needle__live_file *file = files; file < files + count; file++) {
        const needle__file_record *record = file->entry.record;
        uint64_t deleted = needle__row_ranges_rows(file->member->marks[file->number].deleted);
        totals.bytes += record->size;
        totals.rows += record->rows - NEEDLE__MIN(deleted, record->rows);
        totals.entries += record->keys;
        totals.null_keys += record->null_keys;
        totals.files_without_checksums += !(record->flags & NEEDLE__FILE_CHECKSUMS);
    }
    return totals;
}

/* Writes the state, and completes the next registry. */
static needle_status settle(needle__update *u, needle_error *err)
{
    u->next.fragments = needle__arena_alloc(&u->arena, u->member_count, sizeof *u->next.fragments);
    if (!u->next.fragments)
        return needle__no_memory(err);
    size_t kept = 0;
    for (size_t i = 0; i < u->member_count; i++) {
        if (is_live(&u->members[i]))
            u->members[kept++] = u->members[i];
    }
    u->next.fragment_count = u->member_count = kept;

    needle__live_file *files;
    size_t count;
    const needle__field *schema = u->rules.table;
    needle__object_writer writer = {0};
    needle__ref *state = &u->unpublished[1];
    needle_status st = needle__update_files(u, &files, &count, err);
    if (st == NEEDLE_OK && !schema)
        st = needle__update_schema(u, files, count, &schema, err);
    if (st == NEEDLE_OK)
        st = needle__included_settle(u, schema, err);
    for (size_t i = 0; i < kept; i++)
        u->next.fragments[i] = u->members[i].ref;
    if (st == NEEDLE_OK) {
        u->next.totals = total_up(files, count);
        st = needle__update_create(u, NEEDLE__REF_STATE, state, &writer, &u->job.control, err);
    }
    if (st == NEEDLE_OK)
        st = needle__update_write_state(u, schema, &writer, err);
    if (st == NEEDLE_OK)
        st = needle__object_commit(&writer, state->id, &state->size, err);
    u->next.state = *state;
    needle__object_writer_close(&writer);
    free(files);
    return st;
}

typedef struct {
    const needle__update *update;
    needle__buf names; /* a series of strings */
} sweep;

/* What the replaced registry names stays, for readers that still use it. Included objects that hold hidden
 * rows go at once: a reader of a local index keeps them mapped, and any other refreshes when it misses one.
 */
static bool is_spared(const needle__update *u, const needle__ref *ref)
{
    if (ref->kind == NEEDLE__REF_INCLUDED && u->purges)
        return false;
    return needle__registry_names(u->spared, ref->id) ||
           (u->base && needle__registry_names(&u->base->registry, ref->id));
}

static needle_status note_if_garbage(void *context, const char *name, const needle__identity *identity,
                                     needle_error *err)
{
    (void)identity;
    sweep *s = context;
    const needle__update *u = s->update;
    needle__ref ref;
    bool garbage;
    if (needle__ref_parse(name, &ref))
        garbage = ref.generation <= u->next.generation && !needle__registry_names(&u->next, ref.id) &&
                  !is_spared(u, &ref);
    else
        garbage = u->lock >= 0 && strncmp(name, ".needle-", strlen(".needle-")) == 0;
    if (garbage)
        needle__buf_append(&s->names, name, strlen(name) + 1);
    return needle__buf_status(&s->names, err);
}

static void sweep_garbage(const needle__update *u)
{
    sweep s = {.update = u};
    needle_error err;
    needle_status st =
        needle__store_list(u->job.store, u->index_root->objects, note_if_garbage, &s, &u->job.control, &err);
    for (size_t at = 0; st == NEEDLE_OK && at < s.names.size; at += strlen((char *)s.names.data + at) + 1) {
        char *uri = needle__format("%s/%s", u->index_root->objects, (char *)s.names.data + at);
        st = uri ? needle__store_remove(u->job.store, uri, &u->job.control, &err) : needle__no_memory(&err);
        free(uri);
    }
    if (st != NEEDLE_OK)
        needle__control_log(&u->job.control, NEEDLE_LOG_WARNING,
                            "the index is published, but its old files stay until the next change: %s",
                            err.message);
    needle__buf_release(&s.names);
}

static needle_status put_registry(needle__update *u, needle__bytes text, needle_error *err)
{
    NEEDLE__TRY(needle__update_check_race(u, err));
    NEEDLE__TRY(needle__control_check(&u->job.control, err));
    needle_status st = needle__store_put(u->job.store, u->index_root->registry, text,
                                         u->base ? NEEDLE__PUT_IF_MATCH : NEEDLE__PUT_IF_ABSENT,
                                         u->base ? &u->base->identity : NULL, &u->job.control, err);
    /* Even a conflict may hide a success: the reply was lost, and another writer has built on this registry.
     * So the objects are left to the next sweep, which knows. */
    memset(u->unpublished, 0, sizeof u->unpublished);
    u->owns_included = false;
    return st == NEEDLE_ECONFLICT ? needle__update_lost(u, err) : st;
}

needle_status needle__update_publish(needle__update *u, needle_error *err)
{
    NEEDLE__TRY(settle(u, err));
    needle__buf text = {0};
    needle__snapshot *published = NULL;
    needle__registry_write(&u->next, &text);
    needle_status st = needle__buf_status(&text, err);
    if (st == NEEDLE_OK) /* first, so that nothing is published that cannot be opened */
        st = needle__snapshot_open(u->index_root, needle__buf_bytes(&text), &published, &u->job.control, err);
    if (st == NEEDLE_OK && u->base) /* from which the new objects were made */
        st = needle__snapshot_confirm(u->base, st, err);
    if (st == NEEDLE_OK)
        st = put_registry(u, needle__buf_bytes(&text), err);
    needle__buf_release(&text);
    if (st != NEEDLE_OK) {
        needle__snapshot_release(published);
        return st;
    }
    u->made_root = false;
    sweep_garbage(u);
    u->published = published;
    return NEEDLE_OK;
}

needle_status needle__update_report(needle__update *u, needle__buf *json, char **report, needle_error *err)
{
    needle_status st = NEEDLE_OK;
    if (report) {
        const needle__draft_fragment *last = u->member_count > 0 ? &u->members[u->member_count - 1] : NULL;
        needle__json_text(json, "fragment", last && last->fragment == u->added ? last->ref.name : NULL);
        needle__json_thousandths(json, "seconds", (needle__monotonic_ns() - u->started_ns) / 1000000);
        st = needle__snapshot_stats(u->published ? u->published : u->base, REPORT_ENTRIES, NULL, json, NULL,
                                    err);
        needle__json_close(json, '}');
    }
    if (report && st == NEEDLE_OK)
        st = needle__buf_finish(json, report, err);
    needle__buf_release(json);
    return st;
}
