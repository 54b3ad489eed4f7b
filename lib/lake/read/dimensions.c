#include "lake/read/dimensions.h"

#include "base/memory.h"
#include "lake/state/sidecar.h"

/* Makes the paths of a source lead into the caller's schema. False if that lacks one of their columns. */
static bool follow_access(const needle__access *access, needle__key_source *source)
{
    for (size_t i = 0; i < source->definition->operand_count; i++) {
        needle__path *path = &source->operands[i].path;
        if (!path->field)
            continue;
        const needle__field *column = &access->pinned.table->schema.children[path->steps[0]];
        ptrdiff_t at = needle__field_pair(&access->schema, column, NEEDLE__BY_ID);
        if (at < 0)
            return false;
        path->steps[0] = (uint32_t)at;
        path->field = path->depth == 1 ? &access->schema.children[at] : path->field;
    }
    return true;
}

needle_status needle__dimensions_show(const needle__access *access, needle__arena *arena,
                                      needle__table *table, needle_error *err)
{
    const needle__table_def *def = access->pinned.table;
    needle__dimension *shown = needle__arena_alloc(arena, def->dimension_count, sizeof *shown);
    needle__key_source *sources = needle__arena_alloc(arena, def->dimension_count, sizeof *sources);
    if (!shown || !sources)
        return needle__no_memory(err);
    table->dimensions = shown;
    for (size_t i = 0; i < def->dimension_count; i++) {
        needle__key_source *source = &sources[i];
        *source = def->dimensions[i].source;
        source->operands = needle__arena_copy(arena, source->operands,
                                              source->definition->operand_count * sizeof *source->operands);
        if (!source->operands)
            return needle__no_memory(err);
        if (!follow_access(access, source))
            continue;
        needle__dimension *dimension = &shown[table->dimension_count++];
        *dimension = (needle__dimension){.sorted = source->definition->sorted,
                                         .source = source,
                                         .sidecar_table = needle__sidecar_table(&def->dimensions[i])};
        NEEDLE__TRY(needle__key_source_describe(arena, source, &access->schema, &dimension->name,
                                                &dimension->path, err));
    }
    return NEEDLE_OK;
}
