#include "index/build/included_update.h"

#include "column/names.h"
#include "index/build/included_scan.h"

static needle__inclusion base_inclusion(const needle__update *u)
{
    return needle__snapshot_inclusion(u->base);
}

/* The position of a name in the base's list, or -1. */
static ptrdiff_t find_in_base(const needle__update *u, const char *name)
{
    for (size_t i = 0; u->base && i < u->base->registry.settings.spec.include_count; i++) {
        if (strcmp(u->base->registry.settings.spec.include[i], name) == 0)
            return (ptrdiff_t)i;
    }
    return -1;
}

static needle_status refuse_column(const needle__field *schema, const char *name, needle_error *err)
{
    needle__path path;
    if (needle__field_resolve(schema, name, &path, NULL) == NEEDLE_OK && path.depth > 1)
        return needle__fail(err, NEEDLE_EINVAL,
                            "cannot include \"%s\" alone; include the whole column \"%s\"", name,
                            schema->children[path.steps[0]].name);
    needle_status st = needle__field_missing(schema, name, err);
    return needle__error_prefix(err, st, "included column");
}

/* A name that the index already lists keeps working after its column is renamed or dropped, so that a
 * scheduled command does. */
static needle_status pin_columns(needle__update *u, needle_error *err)
{
    needle__settings *settings = &u->next.settings;
    const needle__field *table = u->rules.table;
    int32_t *ids = needle__arena_alloc(&u->arena, settings->spec.include_count, sizeof *ids);
    if (!ids)
        return needle__no_memory(err);
    for (size_t i = 0; i < settings->spec.include_count; i++) {
        const char *name = settings->spec.include[i];
        ptrdiff_t column = needle__name_find(table, name), earlier = find_in_base(u, name);
        if (column >= 0)
            ids[i] = table->children[column].id;
        else if (earlier >= 0 && u->base->registry.settings.include_ids)
            ids[i] = u->base->registry.settings.include_ids[earlier];
        else
            return refuse_column(table, name, err);
    }
    settings->include_ids = ids;
    return NEEDLE_OK;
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

/* Whether the update includes a field of files with this schema that the base did not include. */
static needle_status gains_field(const needle__update *u, const needle__field *root, bool *out,
                                 needle_error *err)
{
    needle__arena arena = {0};
    needle__field wanted;
    needle_status st = needle__inclusion_project(needle__update_inclusion(u), root, &arena, &wanted, err);
    if (st == NEEDLE_OK)
        st = needle__inclusion_omits(base_inclusion(u), &wanted, out, err);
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
        NEEDLE__TRY(pin_columns(u, err));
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

/* A column of plain files may leave with its files, and come back with others. */
needle_status needle__included_check_names(const needle__update *u, const needle__field *schema,
                                           needle_error *err)
{
    const needle_index_spec *spec = &u->next.settings.spec;
    for (size_t i = 0; !u->rules.table && i < spec->include_count; i++) {
        if (find_in_base(u, spec->include[i]) < 0 && needle__name_find(schema, spec->include[i]) < 0)
            return refuse_column(schema, spec->include[i], err);
    }
    return NEEDLE_OK;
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
