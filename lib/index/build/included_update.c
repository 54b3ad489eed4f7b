#include "index/build/included_update.h"

#include "index/build/included_names.h"
#include "index/build/included_scan.h"

static needle__inclusion base_inclusion(const needle__update *u)
{
    return needle__snapshot_inclusion(u->base);
}

static bool same_list(const needle__settings *a, const needle__settings *b)
{
    bool same = a->spec.include_count == b->spec.include_count;
    for (size_t i = 0; same && i < a->spec.include_count; i++) {
        same = strcmp(a->spec.include[i], b->spec.include[i]) == 0;
        if (a->include_ids && b->include_ids)
            same &= a->include_ids[i] == b->include_ids[i];
    }
    return same;
}

/* Both are projections of one schema, so they have its names, and its order of fields. */
static bool has_all_fields(const needle__field *kept, const needle__field *wanted)
{
    size_t found = 0;
    for (size_t i = 0; i < kept->child_count && found < wanted->child_count; i++) {
        const needle__field *ours = &kept->children[i], *theirs = &wanted->children[found];
        found += ours->name == theirs->name && has_all_fields(ours, theirs);
    }
    return found == wanted->child_count;
}

/* Whether the update includes a field of files with this schema that the base did not include. */
static needle_status gains_field(const needle__update *u, const needle__field *root, bool *out,
                                 needle_error *err)
{
    needle__arena arena = {0};
    needle__field wanted, kept;
    needle_status st = needle__inclusion_project(needle__update_inclusion(u), root, &arena, &wanted, err);
    if (st == NEEDLE_OK)
        st = needle__inclusion_project(base_inclusion(u), root, &arena, &kept, err);
    *out = st == NEEDLE_OK && !has_all_fields(&kept, &wanted);
    needle__arena_release(&arena);
    return st;
}

static needle_status find_gain(const needle__update *u, bool *out, needle_error *err)
{
    *out = !needle__settings_include(&u->base->registry.settings);
    for (size_t i = 0; i < u->member_count; i++) {
        needle__fragment *fragment = u->members[i].fragment;
        for (uint32_t number = 0; !*out && number < fragment->schemas.count; number++) {
            needle__bytes stored;
            const needle__schema *schema;
            NEEDLE__TRY(needle__fragment_stored_schema(fragment, number, &stored, &u->job.control, err));
            if (stored.left == 0) /* that of skipped files */
                continue;
            NEEDLE__TRY(needle__fragment_schema(fragment, number, &schema, &u->job.control, err));
            NEEDLE__TRY(gains_field(u, &schema->root, out, err));
        }
    }
    return NEEDLE_OK;
}

needle_status needle__included_follow(needle__update *u, bool *changed, needle_error *err)
{
    const needle__settings *settings = &u->next.settings;
    bool includes = needle__settings_include(settings), gains = false;
    if (includes && u->rules.table && !settings->include_ids)
        NEEDLE__TRY(needle__included_pin(u, err));
    if (!u->base)
        return NEEDLE_OK;
    u->amended |= !same_list(settings, &u->base->registry.settings);
    *changed |= u->amended;
    if (includes && *changed)
        NEEDLE__TRY(find_gain(u, &gains, err));
    u->rescan |= gains;
    return NEEDLE_OK;
}

bool needle__included_survive(needle__row_ranges was, needle__row_ranges now)
{
    return needle__row_ranges_subtract(was, now, NULL, 0) == 0;
}

static uint64_t count_deleted(const needle__draft_fragment *member)
{
    uint64_t rows = 0;
    for (uint64_t file = 0; file < member->fragment->file_count; file++)
        rows += needle__row_ranges_rows(member->marks[file].deleted);
    return rows;
}

needle_status needle__included_settle(needle__update *u, const needle__field *schema, needle_error *err)
{
    if (!needle__settings_include(&u->next.settings)) {
        for (size_t i = 0; i < u->member_count; i++)
            u->members[i].ref.included_count = 0;
        return NEEDLE_OK;
    }
    NEEDLE__TRY(needle__included_check_names(u, schema, err));
    needle__draft_fragment *last = u->member_count > 0 ? &u->members[u->member_count - 1] : NULL;
    if (!last || last->fragment != u->added)
        return NEEDLE_OK;
    if (!u->included)
        NEEDLE__TRY(needle__included_scan(u, u->lake_store ? u->lake_store : u->job.store, last->fragment,
                                          last->marks, err));
    last->ref.included = u->included;
    last->ref.included_count = u->included_count;
    last->ref.included_without = count_deleted(last);
    return NEEDLE_OK;
}

needle_status needle__included_has_garbage(const needle__update *u, const needle__draft_fragment *member,
                                           bool *out, needle_error *err)
{
    *out = false;
    if (member->ref.included_count == 0)
        return NEEDLE_OK;
    *out = count_deleted(member) != member->ref.included_without;
    for (uint64_t file = 0; file < member->fragment->file_count; file++)
        *out |= member->marks[file].dropped || member->marks[file].forgotten.count > 0;
    for (size_t i = 0; !*out && i < member->included->run_count; i++) {
        needle__field columns = needle__segment_columns(member->included->runs[i].segments);
        NEEDLE__TRY(needle__inclusion_omits(needle__update_inclusion(u), &columns, out, err));
    }
    return NEEDLE_OK;
}
