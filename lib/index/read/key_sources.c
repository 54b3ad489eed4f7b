#include "index/read/key_sources.h"

#include "base/memory.h"

static needle_status describe(needle__snapshot *s, size_t column, const char **name, needle_error *err)
{
    const needle__field *schema = s->table.schema;
    NEEDLE__TRY(needle__settings_source(&s->arena, &s->registry.settings.columns[column], schema,
                                        s->table.match == NEEDLE__BY_ID, false, &s->sources[column], err));
    return needle__key_source_describe(&s->arena, &s->sources[column], schema, name, &s->paths[column], err);
}

needle_status needle__snapshot_describe_keys(needle__snapshot *s, needle_error *err)
{
    const needle__settings *settings = &s->registry.settings;
    size_t dimension_count = settings->spec.dimension_count;
    const char **names = needle__arena_alloc(&s->arena, s->table.key_count, sizeof *names);
    needle__dimension *dimensions = needle__arena_alloc(&s->arena, dimension_count, sizeof *dimensions);
    s->sources = needle__arena_alloc(&s->arena, needle__settings_dimension(settings, dimension_count),
                                     sizeof *s->sources);
    if (!names || !dimensions || !s->sources)
        return needle__no_memory(err);
    for (size_t i = 0; i < s->table.key_count; i++) {
        NEEDLE__TRY(describe(s, i, &names[i], err));
        s->table.key_is_derived |= !needle__key_source_is_column(&s->sources[i], s->table.schema);
    }
    for (size_t i = 0; i < dimension_count; i++) {
        size_t column = needle__settings_dimension(settings, i);
        NEEDLE__TRY(describe(s, column, &dimensions[i].name, err));
        dimensions[i].path = s->paths[column];
        dimensions[i].sorted = settings->columns[column].sorted;
        dimensions[i].source = &s->sources[column];
    }
    s->table.key_sources = s->sources;
    s->table.key_names = names;
    s->table.dimensions = dimensions;
    s->table.dimension_count = dimension_count;
    return NEEDLE_OK;
}
