#include "index/build/column_binding.h"

#include "base/memory.h"
#include "column/cast.h"
#include "column/names.h"
#include "source/directory/hive.h"

/* Two origins are errors that wait for a row, or for a value, since a file without any does no harm. */
typedef enum {
    MISSING,
    LACKING,  /* a key column that the file does not have */
    UNSUITED, /* stored, in a type that does not suit its role */
    STORED,
    CAST,
    CONSTANT,
    ABSENT
} origin;

/* For the last three origins, `made` is the top-level column, and `path` leads on from its second step. */
typedef struct needle__bound {
    origin origin;
    needle__path path;
    size_t position; /* of the top-level column in the file */
    const needle__field *top;
    needle_text text;
    needle__column made;
    const needle__field *declared;  /* NULL, or the type in which `made` holds a stored column's counts */
    const char *members;            /* NULL, or the members of JSON that follow `path` */
    struct needle__bound *operands; /* of an expression, whose own origin is MISSING */
} bound;

static const needle__field hive_field = {.name = "", .type = NEEDLE__UTF8, .nullable = true};

const needle__partition_value *needle__binding_value_for(const needle__partition_value *values, size_t count,
                                                         const needle__field *field)
{
    for (size_t i = 0; field->has_id && i < count; i++) {
        if (values[i].id == field->id)
            return &values[i];
    }
    return NULL;
}

const needle__partition_value *needle__binding_value_named(const needle__partition_value *values,
                                                           size_t count, const char *name)
{
    const needle__partition_value *alike = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(values[i].name, name) == 0)
            return &values[i];
        if (needle__name_alike(values[i].name, name))
            alike = &values[i];
    }
    return alike;
}

const needle__field *needle__binding_folder_type(const needle__indexing_rules *rules,
                                                 const needle__partition_value *value)
{
    ptrdiff_t at = rules->folders ? needle__name_find(rules->folders, value->name) : -1;
    return at >= 0 ? &rules->folders->children[at] : &hive_field;
}

static void use_value(bound *b, const needle__partition_value *value)
{
    b->origin = value->text.data ? CONSTANT : MISSING;
    b->text = value->text;
}

static needle_status bind_folder(const needle__indexed_column *column, const needle__field *type,
                                 const needle__partition_value *value, bound *b, needle_error *err)
{
    needle__field folder = *type, holder = {.type = NEEDLE__STRUCT, .child_count = 1, .children = &folder};
    folder.name = column->name;
    needle_status st = needle__settings_locate(column, &holder, false, &b->path, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "Hive folders need --column-type %s:TYPE", column->name);
    if (b->path.field) {
        b->path.field = b->top = type;
        use_value(b, value);
    }
    return NEEDLE_OK;
}

const needle__field *needle__binding_declared_count(const needle__settings *settings,
                                                    const needle__indexed_column *column,
                                                    const needle__field *own)
{
    ptrdiff_t at = needle__name_find(&settings->declared, column->name);
    if (at < 0 || column->role == NEEDLE__ROLE_TIME)
        return NULL;
    const needle__field *declared = &settings->declared.children[at];
    if (column->is_operand)
        return needle__cast_check(own, declared, NEEDLE__BY_NAME, NULL) == NEEDLE_OK ? declared : NULL;
    bool gains_unit = own->type == NEEDLE__INT && declared->type == NEEDLE__DURATION;
    bool loses_unit = own->type == NEEDLE__DURATION && declared->type == NEEDLE__INT;
    bool loses_digits = own->type == declared->type && own->type >= NEEDLE__TIME &&
                        own->type <= NEEDLE__DURATION && declared->scale < own->scale;
    return gains_unit || loses_digits || (loses_unit && declared->width == own->width) ? declared : NULL;
}

static needle_status bind_plain(const needle__indexing_rules *rules, const needle__indexed_column *column,
                                const needle__field *root, const needle__partition_value *values,
                                size_t value_count, bound *b, needle_error *err)
{
    const needle__partition_value *value = needle__binding_value_named(values, value_count, column->name);
    if (value && !(column->exact && needle__field_find(root, column->name) >= 0))
        return bind_folder(column, needle__binding_folder_type(rules, value), value, b, err);
    needle_status st = needle__settings_locate(column, root, false, &b->path, err);
    if (b->path.field) {
        b->origin = st == NEEDLE_OK ? STORED : UNSUITED;
        b->position = b->path.steps[0];
        b->declared = needle__binding_declared_count(rules->settings, column, b->path.field);
        b->members = needle__settings_members(column, root, false);
    } else if (column->role == NEEDLE__ROLE_KEY && !column->is_operand) {
        b->origin = LACKING;
    }
    return NEEDLE_OK;
}

/* Reads the column as a lookup will: the whole top-level one, in the table's type. */
static needle_status bind_table(const needle__indexed_column *column, const needle__field *table,
                                const needle__field *root, const needle__partition_value *values,
                                size_t value_count, bound *b, needle_error *err)
{
    NEEDLE__TRY(needle__settings_locate(column, table, true, &b->path, err));
    if (!b->path.field)
        return NEEDLE_OK;
    b->top = &table->children[b->path.steps[0]];
    b->members = needle__settings_members(column, table, true);
    ptrdiff_t position = needle__field_pair(root, b->top, NEEDLE__BY_ID);
    if (position < 0) {
        const needle__partition_value *value = needle__binding_value_for(values, value_count, b->top);
        b->origin = ABSENT;
        if (value)
            use_value(b, value);
        return NEEDLE_OK;
    }
    b->position = (size_t)position;
    b->path.steps[0] = (uint32_t)position;
    b->origin = needle__field_same(&root->children[position], b->top, NEEDLE__BY_ID) ? STORED : CAST;
    return needle__cast_check(&root->children[position], b->top, NEEDLE__BY_ID, err);
}

static needle_status bind_column(const needle__indexing_rules *rules, const needle__indexed_column *column,
                                 const needle__field *root, const needle__partition_value *values,
                                 size_t value_count, bound *b, needle_error *err)
{
    b->origin = MISSING;
    b->declared = NULL;
    b->members = NULL;
    if (column->operands)
        return NEEDLE_OK;
    return rules->table ? bind_table(column, rules->table, root, values, value_count, b, err)
                        : bind_plain(rules, column, root, values, value_count, b, err);
}

static void select_position(const bound *b, size_t *out, size_t *count)
{
    if (b->origin != UNSUITED && b->origin != STORED && b->origin != CAST)
        return;
    size_t at = 0;
    while (at < *count && out[at] < b->position)
        at++;
    if (at < *count && out[at] == b->position)
        return;
    memmove(out + at + 1, out + at, ((*count)++ - at) * sizeof *out);
    out[at] = b->position;
}

needle_status needle__binding_select(const needle__indexing_rules *rules, const needle__field *root,
                                     const needle__partition_value *values, size_t value_count, size_t *out,
                                     size_t *count, needle_error *err)
{
    *count = 0;
    for (size_t i = 0; i < rules->settings->column_count; i++) {
        const needle__indexed_column *column = &rules->settings->columns[i];
        bound b;
        NEEDLE__TRY(bind_column(rules, column, root, values, value_count, &b, err));
        if (b.origin == LACKING)
            return needle__settings_missing(column, root, err);
        select_position(&b, out, count);
        for (size_t k = 0; k < needle__settings_operand_count(column); k++) {
            NEEDLE__TRY(bind_column(rules, &column->operands[k], root, values, value_count, &b, err));
            select_position(&b, out, count);
        }
    }
    return NEEDLE_OK;
}

static needle_status open_column(const needle__indexing_rules *rules, const needle__indexed_column *column,
                                 const needle__field *root, const needle__partition_value *values,
                                 size_t value_count, bound *b, needle_error *err)
{
    NEEDLE__TRY(bind_column(rules, column, root, values, value_count, b, err));
    if (b->origin >= CAST || b->declared)
        return needle__column_init(&b->made, b->declared ? b->declared : b->top, err);
    if (!column->operands)
        return NEEDLE_OK;
    b->operands = needle__calloc(needle__settings_operand_count(column), sizeof *b->operands);
    if (!b->operands)
        return needle__no_memory(err);
    for (size_t i = 0; i < needle__settings_operand_count(column); i++)
        NEEDLE__TRY(
            open_column(rules, &column->operands[i], root, values, value_count, &b->operands[i], err));
    return NEEDLE_OK;
}

needle_status needle__binding_open(needle__binding *binding, const needle__indexing_rules *rules,
                                   const needle__field *root, const needle__partition_value *values,
                                   size_t value_count, needle_error *err)
{
    size_t count = rules->settings->column_count;
    *binding = (needle__binding){.bound = needle__calloc(count, sizeof(bound)),
                                 .columns = needle__calloc(count, sizeof(needle__column *)),
                                 .elements = needle__calloc(count, sizeof(needle__elements)),
                                 .settings = rules->settings,
                                 .root = root};
    if (!binding->bound || !binding->columns || !binding->elements)
        return needle__no_memory(err);
    binding->count = count;
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(open_column(rules, &rules->settings->columns[i], root, values, value_count,
                                &binding->bound[i], err));
    return NEEDLE_OK;
}

static needle_status make_column(bound *b, const needle__column *batch, needle_error *err)
{
    if (b->origin == CAST) {
        needle__column_clear(&b->made);
        return needle__cast_append(&b->made, &batch->children[b->position], NEEDLE__BY_ID, err);
    }
    if (b->made.length >= batch->length) {
        needle__column_truncate(&b->made, batch->length);
        return NEEDLE_OK;
    }
    size_t more = batch->length - b->made.length;
    return b->origin == CONSTANT ? needle__hive_append(&b->made, b->text, more, err)
                                 : needle__cast_absent(&b->made, more, err);
}

static needle_status load_column(needle__binding *binding, const needle__indexed_column *indexed, bound *b,
                                 const needle__column *batch, needle__elements *out, needle_error *err)
{
    *out = (needle__elements){0};
    if (b->origin == MISSING)
        return NEEDLE_OK;
    if (b->origin == LACKING)
        return needle__settings_missing(indexed, binding->root, err);
    if (b->origin >= CAST)
        NEEDLE__TRY(make_column(b, batch, err));
    const needle__column *top = b->origin >= CAST ? &b->made : &batch->children[b->position];
    NEEDLE__TRY(needle__elements_at(&binding->room, top, &b->path, out, err));
    if (b->origin == UNSUITED && out->values->null_count < out->values->length)
        return needle__settings_locate(indexed, binding->root, false, &b->path, err);
    if (b->declared) {
        needle__column_clear(&b->made);
        NEEDLE__TRY(needle__cast_append(&b->made, out->values, NEEDLE__BY_NAME, err));
        out->values = &b->made;
    }
    if (b->origin == UNSUITED || out->values->field->type == NEEDLE__NULL || out->values->length == 0)
        *out = (needle__elements){0};
    return out->values && b->members ? needle__elements_of_json(&binding->room, out, b->members, err)
                                     : NEEDLE_OK;
}

static needle_status load_expression(needle__binding *binding, const needle__indexed_column *indexed,
                                     bound *b, const needle__column *batch, needle__elements *out,
                                     needle_error *err)
{
    needle__elements operands[1 + NEEDLE__MAX_OPERANDS];
    for (size_t i = 0; i < needle__settings_operand_count(indexed); i++)
        NEEDLE__TRY(load_column(binding, &indexed->operands[i], &b->operands[i], batch, &operands[i], err));
    needle_status st = needle__key_definition_eval(&binding->room, indexed->definition, operands,
                                                   batch->length, out, &binding->failure, err);
    if (st == NEEDLE_OK)
        return st;
    return needle__error_prefix(err, st, "the %s \"%s\"", needle__settings_role_name(indexed->role),
                                indexed->definition->text);
}

needle_status needle__binding_load(needle__binding *binding, const needle__column *batch, needle_error *err)
{
    needle__element_room_release(&binding->room);
    for (size_t i = 0; i < binding->count; i++) {
        const needle__indexed_column *indexed = &binding->settings->columns[i];
        if (indexed->operands)
            NEEDLE__TRY(
                load_expression(binding, indexed, &binding->bound[i], batch, &binding->elements[i], err));
        else
            NEEDLE__TRY(load_column(binding, indexed, &binding->bound[i], batch, &binding->elements[i], err));
        if (!binding->failed && (binding->failure.found || binding->room.bad_json))
            binding->failed = indexed;
    }
    NEEDLE__TRY(needle__elements_combine(&binding->room, binding->elements,
                                         binding->settings->spec.key_column_count, batch->length, err));
    for (size_t i = 0; i < binding->count; i++)
        binding->columns[i] = binding->elements[i].values;
    return NEEDLE_OK;
}

void needle__binding_close(needle__binding *binding)
{
    for (size_t i = 0; i < binding->count; i++) {
        bound *b = &binding->bound[i];
        for (size_t k = 0; b->operands && k < needle__settings_operand_count(&binding->settings->columns[i]);
             k++)
            needle__column_release(&b->operands[k].made);
        free(b->operands);
        needle__column_release(&b->made);
    }
    needle__element_room_release(&binding->room);
    free(binding->bound);
    free((void *)binding->columns);
    free(binding->elements);
    *binding = (needle__binding){0};
}

static needle_status visit_run(const needle__elements *keys, const uint8_t *hidden, size_t first, size_t end,
                               uint64_t base, needle__bytes key, needle__key_fn visit, void *context,
                               bool *stop, needle_error *err)
{
    if (!keys->rows)
        return visit(context, key, (needle__row_range){base + first, end - first}, stop, err);
    for (size_t i = first; i < end && !*stop; i++) {
        if ((i == first || keys->rows[i] != keys->rows[i - 1]) && !(hidden && hidden[keys->rows[i]]))
            NEEDLE__TRY(visit(context, key, (needle__row_range){base + keys->rows[i], 1}, stop, err));
    }
    return NEEDLE_OK;
}

needle_status needle__binding_visit_keys(const needle__binding *binding, const uint8_t *hidden, uint64_t base,
                                         needle__key_fn visit, void *context, bool *stop, needle_error *err)
{
    size_t part_count = binding->settings->spec.key_column_count;
    for (size_t i = 0; i < part_count; i++) {
        if (!binding->columns[i])
            return NEEDLE_OK;
    }
    needle__buf key = {0};
    needle_status st = NEEDLE_OK;
    for (size_t at = 0, end; st == NEEDLE_OK && !*stop && at < binding->columns[0]->length; at = end) {
        end = needle__key_next_change(binding->columns, part_count, at);
        key.size = 0;
        bool present = needle__key_encode(binding->columns, part_count, at, &key);
        st = needle__buf_status(&key, err);
        if (st == NEEDLE_OK && present)
            st = visit_run(binding->elements, hidden, at, end, base, needle__buf_bytes(&key), visit, context,
                           stop, err);
    }
    needle__buf_release(&key);
    return st;
}

typedef struct {
    const needle__forgotten *forgotten;
    uint8_t *hidden;
} hiding;

static needle_status hide_if_forgotten(void *context, needle__bytes key, needle__row_range row, bool *stop,
                                       needle_error *err)
{
    (void)stop, (void)err;
    const hiding *h = context;
    h->hidden[row.first] |= needle__forgotten_find(h->forgotten, key) != NULL;
    return NEEDLE_OK;
}

needle_status needle__binding_find_hidden(needle__binding *binding, const needle__forgotten *forgotten,
                                          size_t row_count, const uint8_t **hidden, needle_error *err)
{
    *hidden = NULL;
    if (!binding->elements->rows || forgotten->count == 0)
        return NEEDLE_OK;
    hiding h = {forgotten, needle__arena_alloc(&binding->room.arena, row_count, 1)};
    bool stop = false;
    *hidden = h.hidden;
    return h.hidden ? needle__binding_visit_keys(binding, NULL, 0, hide_if_forgotten, &h, &stop, err)
                    : needle__no_memory(err);
}

/* The fields that a mapping names: a map's entries struct is not among them. */
static const needle__field *mapped_parent(const needle__field *field)
{
    return field->type == NEEDLE__MAP ? field->children : field;
}

static ptrdiff_t find_file_id(const needle__field *mapping, const needle__field *field)
{
    for (size_t i = 0; field->has_id && i < mapping->child_count; i++) {
        if (mapping->children[i].scale == field->id)
            return (ptrdiff_t)i;
    }
    return -1;
}

static ptrdiff_t find_mapped(const needle__field *mapping, needle__mapping_mode mode,
                             const needle__field *field, size_t i)
{
    if (field->type == NEEDLE__LIST)
        return needle__field_find(mapping, "element");
    if (field->type == NEEDLE__MAP)
        return needle__field_find(mapping, i == 0 ? "key" : "value");
    if (mode == NEEDLE__MAP_BY_FILE_ID)
        return find_file_id(mapping, &field->children[i]);
    if (mode == NEEDLE__MAP_BY_NAME)
        return needle__name_counterpart(mapping, field, i);
    return needle__field_find(mapping, field->children[i].name);
}

/* What `mapping` says of child `i` of mapped_parent(field); for an unmapped one, no id and no children.
 * `file` is given for top-level columns, where its partition values outrank the mapping ("Column
 * Projection"). */
static const needle__field *mapping_of(const needle__field *mapping, needle__mapping_mode mode,
                                       const needle__field *field, size_t i, const needle__source_file *file)
{
    static const needle__field unmapped = {.name = ""};
    ptrdiff_t at = find_mapped(mapping, mode, field, i);
    if (at < 0 ||
        (file && needle__binding_value_for(file->values, file->value_count, &mapping->children[at])))
        return &unmapped;
    return &mapping->children[at];
}

static void assign(const needle__field *mapping, needle__mapping_mode mode, const needle__field *field,
                   const needle__source_file *file)
{
    const needle__field *parent = mapped_parent(field);
    for (size_t i = 0; i < parent->child_count; i++) {
        const needle__field *mapped = mapping_of(mapping, mode, field, i, file);
        parent->children[i].id = mapped->id;
        parent->children[i].has_id = mapped->has_id;
        assign(mapped, mode, &parent->children[i], NULL);
    }
}

/* The index does not keep a file's own ids. So where those decide, each field must prove its id by its name.
 */
static bool has_ids(const needle__field *mapping, needle__mapping_mode mode, const needle__field *field,
                    const needle__source_file *file)
{
    bool by_file_id = mode == NEEDLE__MAP_BY_FILE_ID;
    const needle__field *parent = mapped_parent(field);
    for (size_t i = 0; i < parent->child_count; i++) {
        const needle__field *mapped =
            mapping_of(mapping, by_file_id ? NEEDLE__MAP_BY_NAME : mode, field, i, file);
        const needle__field *child = &parent->children[i];
        bool unproven = by_file_id && find_mapped(mapping, NEEDLE__MAP_BY_NAME, field, i) < 0;
        if (child->has_id != mapped->has_id || child->id != mapped->id || unproven ||
            !has_ids(mapped, mode, child, NULL))
            return false;
    }
    return true;
}

bool needle__binding_has_ids(const needle__field *mapping, const needle__field *field,
                             const needle__source_file *file)
{
    return has_ids(mapping, (needle__mapping_mode)mapping->scale, field, file);
}

needle_status needle__binding_assign_ids(const needle__field *mapping, needle__field *root,
                                         const needle__source_file *file, bool *assigned, needle_error *err)
{
    needle__mapping_mode mode = mapping ? (needle__mapping_mode)mapping->scale : NEEDLE__MAP_WITHOUT_IDS;
    bool any_id = false;
    for (size_t i = 0; i < root->child_count; i++)
        any_id |= root->children[i].has_id;
    *assigned = false;
    if (any_id && mode == NEEDLE__MAP_WITHOUT_IDS)
        return NEEDLE_OK;
    if (!mapping)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "the file has no field ids, and the table has no name mapping; set its property "
                            "schema.name-mapping.default");
    if (!any_id && mode == NEEDLE__MAP_BY_FILE_ID)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "the file has no field ids, but the table maps its columns by id");
    assign(mapping, mode, root, file);
    *assigned = true;
    return NEEDLE_OK;
}
