#include "query/cache/row_tags.h"

#include "base/hash.h"
#include "catalog/table.h"

static uint64_t add_text(uint64_t tag, const char *text)
{
    return text ? needle__hash(text, strlen(text), tag) : tag;
}

/* Covers the names and ids of children, since a cast pairs them by those. */
static uint64_t add_type(uint64_t tag, const needle__field *field)
{
    uint32_t words[] = {field->type | (uint32_t)field->utc << 8 | (uint32_t)field->units << 16, field->width,
                        (uint32_t)field->precision << 16 | (uint16_t)field->scale, (uint32_t)field->id};
    tag = add_text(needle__hash(words, sizeof words, tag + field->child_count), field->absent);
    for (size_t i = 0; i < field->child_count; i++)
        tag = add_type(add_text(tag, field->children[i].name), &field->children[i]);
    return tag;
}

static uint64_t tag_of_origin(const needle__shape *shape, const needle__schema *schema, size_t slot)
{
    const needle__table *table = shape->table;
    needle__origin origin = shape->origins[slot];
    uint64_t words[] = {origin.kind | (uint64_t)table->match << 32, origin.index};
    uint64_t tag = needle__hash(words, sizeof words, 0);
    switch (origin.kind) {
    case NEEDLE__FROM_FILE:
        return tag;
    case NEEDLE__FROM_CAST:
        return add_type(tag, &schema->root.children[origin.index]);
    case NEEDLE__FROM_TENANT:
        return needle__hash(table->tenant->text.data, table->tenant->text.size, tag);
    case NEEDLE__FROM_EXPRESSION:
        return add_text(tag + table->recompute, table->computed->json);
    default:
        return add_text(tag, shape->work.children[slot].name);
    }
}

void needle__row_tags(needle__shape *shape, const needle__schema *schema, uint64_t *tags)
{
    needle__shape_bind(shape, schema);
    for (size_t slot = 0; slot < shape->work.child_count; slot++)
        tags[slot] = add_type(tag_of_origin(shape, schema, slot), &shape->work.children[slot]);
}

uint64_t needle__row_tag_of_constants(const needle__hit *hit)
{
    uint64_t tag = 0;
    for (const needle__constant *c = hit->constants; c && c < hit->constants + hit->constant_count; c++) {
        tag = needle__hash(&c->column, sizeof c->column, tag);
        if (c->text.data)
            tag = needle__hash(c->text.data, c->text.size, tag);
    }
    return tag;
}
