#include "parquet/metadata/table_variants.h"

typedef struct {
    needle__arena *arena;
    const needle__schema *schema;
    needle__element *amended; /* a copy of the schema's elements, made at the first variant */
} marker;

static bool holds_json(const needle__field *field)
{
    bool found = field->type == NEEDLE__JSON;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = holds_json(&field->children[i]);
    return found;
}

static bool mark_group(marker *m, const needle__element *group)
{
    if (!m->amended)
        m->amended =
            needle__arena_copy(m->arena, m->schema->elements, m->schema->element_count * sizeof *group);
    if (m->amended)
        m->amended[group - m->schema->elements].storage = NEEDLE__STORAGE_VARIANT;
    return m->amended != NULL;
}

/* False when out of memory. The children of lists, maps and a map's `entries` pair by position. */
static bool mark(marker *m, const needle__field *own, const needle__node *node, const needle__field *table,
                 bool entries)
{
    if (table->type == NEEDLE__JSON && own->type == NEEDLE__STRUCT && node->element &&
        needle__field_find(own, "metadata") >= 0)
        return mark_group(m, node->element);
    bool by_id = own->type == NEEDLE__STRUCT && !entries;
    for (size_t i = 0; own->type == table->type && i < table->child_count; i++) {
        if (!holds_json(&table->children[i]))
            continue;
        ptrdiff_t at = by_id ? needle__field_pair(own, &table->children[i], NEEDLE__BY_ID) : (ptrdiff_t)i;
        if (at >= 0 &&
            !mark(m, &own->children[at], &node->children[at], &table->children[i], own->type == NEEDLE__MAP))
            return false;
    }
    return true;
}

needle_status needle__table_variants_apply(needle__arena *arena, const needle__field *table,
                                           needle__schema **schema, needle_error *err)
{
    marker m = {.arena = arena, .schema = *schema};
    needle__schema *remade;
    if (!mark(&m, &m.schema->root, &m.schema->node, table, false))
        return needle__no_memory(err);
    if (!m.amended)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__schema_build(arena, m.amended, m.schema->element_count, &remade, err));
    *schema = remade;
    return NEEDLE_OK;
}
