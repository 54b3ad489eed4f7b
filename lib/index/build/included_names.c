#include "index/build/included_names.h"

#include "column/names.h"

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
needle_status needle__included_pin(needle__update *u, needle_error *err)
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
