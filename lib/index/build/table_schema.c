#include "index/build/table_schema.h"

#include "base/memory.h"
#include "column/cast.h"
#include "column/names.h"
#include "index/build/column_binding.h"
#include "index/build/key_checks.h"
#include "index/build/null_columns.h"
#include "store/uri.h"

typedef struct {
    needle__update *update;
    const needle__live_file *files;
    needle__union inputs;
    needle__field *root;
} draft;

static needle_status blank_from_map(void *context, size_t number, const bool *disputed, needle__field *copy,
                                    needle_error *err)
{
    const draft *d = context;
    const needle__live_file *file = &d->files[number];
    const needle__control *control = &d->update->job.control;
    const needle__schema *schema;
    needle__bytes map;
    NEEDLE__TRY(
        needle__fragment_schema(file->member->fragment, file->entry.record->schema, &schema, control, err));
    NEEDLE__TRY(needle__fragment_map(file->member->fragment, file->entry.record, &map, control, err));
    for (size_t i = 0; i < copy->child_count; i++) {
        if (disputed[i])
            NEEDLE__TRY(needle__null_columns_blank(map, &schema->node.children[i], &copy->children[i], err));
    }
    return NEEDLE_OK;
}

/* A file can be replaced by one of the same size and time. */
static needle_status check_unchanged(const draft *d, size_t number, needle__scan *scan, needle_error *err)
{
    const needle__live_file *file = &d->files[number];
    const needle__schema *schema;
    NEEDLE__TRY(needle__fragment_schema(file->member->fragment, file->entry.record->schema, &schema,
                                        &d->update->job.control, err));
    if (needle__field_same(&needle__scan_schema(scan)->root, &schema->root, NEEDLE__BY_NAME))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ESTALE,
                        "%s has other columns than when it was scanned; touch it, and index again",
                        needle__uri_show(file->entry.uri).text);
}

/* `chosen` and `columns` have room for each of the file's columns. */
static needle_status read_hollow(const draft *d, size_t number, bool *chosen, size_t *columns,
                                 needle__field *copy, needle_error *err)
{
    const needle__job *job = &d->update->job;
    const needle__file_entry *entry = &d->files[number].entry;
    size_t count = 0;
    for (size_t i = 0; i < copy->child_count; i++) {
        chosen[i] = chosen[i] && needle__null_columns_hollow(&copy->children[i]);
        if (chosen[i])
            columns[count++] = i;
    }
    if (count == 0)
        return NEEDLE_OK;
    needle__identity identity;
    needle__scan *scan;
    needle__fragment_stored_identity(entry, &identity);
    NEEDLE__TRY(needle__scan_open(job->store, entry->uri, &identity, &job->control, &scan, err));
    needle_status st = check_unchanged(d, number, scan, err);
    if (st == NEEDLE_OK)
        st = needle__scan_select(scan, columns, count, false, err);
    if (st == NEEDLE_OK)
        st = needle__null_columns_read(scan, chosen, copy, err);
    needle__scan_close(scan);
    return st;
}

static needle_status blank_by_reading(void *context, size_t number, const bool *disputed, needle__field *copy,
                                      needle_error *err)
{
    needle__arena scratch = {0};
    bool *chosen = needle__arena_copy(&scratch, disputed, copy->child_count * sizeof *chosen);
    size_t *columns = needle__arena_alloc(&scratch, copy->child_count, sizeof *columns);
    needle_status st =
        chosen && columns ? read_hollow(context, number, chosen, columns, copy, err) : needle__no_memory(err);
    needle__arena_release(&scratch);
    return st;
}

static needle_status list_inputs(draft *d, size_t count, needle_error *err)
{
    needle__update *u = d->update;
    needle__union_file *inputs = needle__arena_alloc(&u->arena, count, sizeof *inputs);
    if (!inputs)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const needle__file_entry *entry = &d->files[i].entry;
        const needle__schema *schema;
        NEEDLE__TRY(needle__fragment_schema(d->files[i].member->fragment, entry->record->schema, &schema,
                                            &u->job.control, err));
        inputs[i] =
            (needle__union_file){.uri = entry->uri,
                                 .rows = entry->record->rows,
                                 .schema = &schema->root,
                                 .has_null_columns = entry->record->flags & NEEDLE__FILE_NULL_COLUMNS};
        NEEDLE__TRY(needle__fragment_decode_values(&u->arena, entry->values, &inputs[i].values,
                                                   &inputs[i].value_count, err));
    }
    d->inputs = (needle__union){.arena = &u->arena,
                                .files = inputs,
                                .file_count = count,
                                .folders = u->rules.folders,
                                .declared = &u->next.settings.declared,
                                .blank = blank_from_map,
                                .blank_nested = blank_by_reading,
                                .context = d};
    return NEEDLE_OK;
}

static void keep_names(needle__field *field, const needle__field *old, bool entries)
{
    bool by_name = field->type == NEEDLE__STRUCT && !entries;
    for (size_t i = 0; field->type == old->type && i < field->child_count; i++) {
        ptrdiff_t at = by_name ? needle__name_counterpart(old, field, i) : (ptrdiff_t)i;
        if (at < 0)
            continue;
        if (by_name)
            field->children[i].name = old->children[at].name;
        keep_names(&field->children[i], &old->children[at], field->type == NEEDLE__MAP);
    }
}

/* An indexed column outlives the last file that had it, so that the index can still be asked. */
static needle_status require_column(draft *d, size_t number, needle_error *err)
{
    const needle__snapshot *base = d->update->base;
    const needle__indexed_column *column = &d->update->next.settings.columns[number];
    needle__path path;
    if (column->implied || needle__settings_resolve(column, d->root, &path, NULL, NULL) == NEEDLE_OK)
        return NEEDLE_OK;
    const needle__path *was = needle__update_base_path(d->update, column);
    if (!was)
        return needle__settings_missing(column, d->root, err);
    needle__field old = *base->table.schema;
    old.children += was->steps[0];
    old.child_count = 1;
    needle_status st = needle__field_unify(&d->update->arena, d->root, &old, err);
    return st == NEEDLE_EINVAL ? needle__settings_missing(column, d->root, err) : st;
}

/* Whether the index has, or has forgotten, any value of a key column or dimension. */
static bool has_keys(const needle__update *u, size_t number)
{
    size_t first_dimension = needle__settings_dimension(&u->next.settings, 0), table = NEEDLE__TABLE_KEYS;
    if (number >= first_dimension)
        table = NEEDLE__TABLE_DIMENSIONS + number - first_dimension;
    for (size_t i = 0; i < u->base->registry.fragment_count; i++) {
        for (size_t object = 0; object < u->base->fragments[i]->object_count; object++) {
            if (needle__fragment_table(u->base->fragments[i], object, table)->key_count > 0)
                return true;
        }
    }
    return table == NEEDLE__TABLE_KEYS && u->rules.forgotten.count > 0;
}

static void keep_spelling(const draft *d, size_t number)
{
    const needle__update *u = d->update;
    const needle__indexed_column *column = &u->next.settings.columns[number];
    const needle__path *old = needle__update_base_path(u, column);
    needle__path path;
    needle__union_prefer_text(&d->inputs, column->name, d->root);
    if (!old || needle__settings_resolve(column, d->root, &path, NULL, NULL) != NEEDLE_OK)
        return;
    const needle__field *was = old->field;
    if (has_keys(u, number) || needle__field_is_text(was) || path.field->type == NEEDLE__NULL)
        needle__key_keep_spelling(was, (needle__field *)path.field);
}

/* Whether a path into a file's schema leads to the same column as one into the table's. */
static bool is_same_column(const needle__field *own, const needle__path *here, const needle__field *table,
                           const needle__path *there)
{
    if (here->depth != there->depth)
        return false;
    for (size_t i = 0; i < here->depth; i++) {
        if (own->type != table->type ||
            (own->type != NEEDLE__LIST &&
             needle__name_counterpart(own, table, there->steps[i]) != (ptrdiff_t)here->steps[i]))
            return false;
        own = &own->children[here->steps[i]];
        table = &table->children[there->steps[i]];
    }
    return true;
}

static needle_status refuse_twin(const needle__indexed_column *column, const char *own, needle_error *err)
{
    return needle__fail(
        err, NEEDLE_EINVAL,
        "the %s \"%s\" is ambiguous: this file has only \"%s\", which other files keep apart from it",
        needle__settings_role_name(column->role), column->name, own);
}

/* Keys, dimensions, minima and maxima are stored as canonical keys of the file's type, and read as the
 * table's. */
static needle_status check_type(const needle__indexed_column *column, const needle__field *own,
                                const needle__field *table, needle_error *err)
{
    bool keyed = needle__settings_is_keyed(column) ||
                 (column->role == NEEDLE__ROLE_INPUT && column->kind >= NEEDLE__AGGREGATE_MIN);
    if (!keyed || own->type == NEEDLE__NULL)
        return NEEDLE_OK;
    bool comparable = needle__key_compatible(own, table);
    if (comparable && needle__cast_check(own, table, NEEDLE__BY_NAME, NULL) == NEEDLE_OK)
        return NEEDLE_OK;
    needle__buf types = {0};
    needle__field_describe(own, &types);
    needle__buf_text(&types,
                     comparable ? " here, but the index has " : " here, which cannot be compared with the ");
    needle__field_describe(table, &types);
    needle__buf_text(&types, comparable
                                 ? ", and a type that holds both would change how its keys are spelled; "
                                   "to accept that, declare the type with --column-type"
                                 : " of other files");
    if (own->type == NEEDLE__DURATION && table->type == NEEDLE__INT) {
        needle__buf_printf(&types,
                           "; name the unit of their integers, as in --column-type %s:", column->name);
        needle__field_describe(own, &types);
    }
    needle__error_set(err, NEEDLE_EINVAL, "the %s \"%s\" is %s", needle__settings_role_name(column->role),
                      column->name, needle__buf_string(&types));
    needle__buf_release(&types);
    return NEEDLE_EINVAL;
}

/* Whether scanning took from a file what lookups will read as this column. */
static needle_status check_column(const draft *d, const needle__union_file *file,
                                  const needle__indexed_column *column, const needle__path *table,
                                  needle_error *err)
{
    const needle__partition_value *value =
        needle__binding_value_named(file->values, file->value_count, column->name);
    needle__path here;
    if (value) {
        if (needle__name_find(d->root, value->name) != (ptrdiff_t)table->steps[0])
            return refuse_twin(column, value->name, err);
        return check_type(column, needle__binding_folder_type(&d->update->rules, value), table->field, err);
    }
    if (needle__settings_resolve(column, file->schema, &here, NULL, NULL) != NEEDLE_OK ||
        (here.field->type == NEEDLE__NULL && here.depth < table->depth))
        return NEEDLE_OK;
    if (!is_same_column(file->schema, &here, d->root, table))
        return refuse_twin(column, here.field->name, err);
    if (needle__binding_declared_count(&d->update->next.settings, column, here.field))
        return NEEDLE_OK;
    return check_type(column, here.field, table->field, err);
}

static needle_status check_files(const draft *d, const needle__indexed_column *column, needle_error *err)
{
    needle__path table;
    NEEDLE__TRY(needle__settings_locate(column, d->root, false, &table, err));
    for (size_t i = 0; table.field && i < d->inputs.file_count; i++) {
        const needle__union_file *file = &d->inputs.files[i];
        bool repeats =
            i > 0 && file->schema == file[-1].schema && file->value_count + file[-1].value_count == 0;
        needle_status st = !file->schema || repeats ? NEEDLE_OK : check_column(d, file, column, &table, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "%s", needle__uri_show(file->uri).text);
    }
    return NEEDLE_OK;
}

/* A declared unit may change what a file's integers count. */
static bool keeps_keys(const needle__settings *settings, const needle__indexed_column *column,
                       const needle__field *was, const needle__field *now)
{
    bool recounts = was->type == NEEDLE__DURATION && now->scale != was->scale &&
                    needle__name_find(&settings->declared, column->name) >= 0;
    return needle__key_compatible(was, now) && !recounts;
}

/* The digest of a forgotten key would not match the same key in a type of another family. */
static needle_status check_forgotten(const draft *d, needle_error *err)
{
    const needle__update *u = d->update;
    const needle__settings *settings = &u->next.settings;
    for (size_t i = 0; u->base && u->rules.forgotten.count > 0 && i < settings->spec.key_column_count; i++) {
        needle__path path;
        NEEDLE__TRY(needle__settings_locate(&settings->columns[i], d->root, false, &path, err));
        const needle__field *was = u->base->paths[i].field;
        if (!path.field || keeps_keys(settings, &settings->columns[i], was, path.field))
            continue;
        bool gained_unit = was->type == NEEDLE__INT && path.field->type == NEEDLE__DURATION;
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "the key column \"%s\" has changed its type, which would bring forgotten keys "
                            "back; %sbuild a new index, and forget them there",
                            settings->columns[i].name,
                            gained_unit ? "declare it as int64 with --column-type, or " : "");
    }
    return NEEDLE_OK;
}

/* A declaration may outlive its column, but a new one must have one. */
static needle_status check_declared(const draft *d, needle_error *err)
{
    const needle__update *u = d->update;
    const needle__field *declared = &u->next.settings.declared;
    for (size_t i = 0; i < declared->child_count; i++) {
        const char *name = declared->children[i].name;
        if (!u->base || needle__name_find(&u->base->registry.settings.declared, name) < 0)
            NEEDLE__TRY(needle__union_check_declared(d->root, name, err));
    }
    return NEEDLE_OK;
}

static needle_status unite(draft *d, needle_error *err)
{
    const needle__update *u = d->update;
    const needle__settings *settings = &u->next.settings;
    NEEDLE__TRY(needle__union_make(&d->inputs, d->root, err));
    if (u->base)
        keep_names(d->root, u->base->table.schema, false);
    for (size_t i = 0; i < settings->column_count; i++) {
        NEEDLE__TRY(require_column(d, i, err));
        if (needle__settings_is_keyed(&settings->columns[i]) && !settings->columns[i].operands)
            keep_spelling(d, i);
    }
    for (size_t i = 0; i < d->root->child_count; i++)
        d->root->children[i].nullable = true;
    return needle__union_declare(&d->inputs, d->root, err);
}

needle_status needle__update_schema(needle__update *update, const needle__live_file *files, size_t count,
                                    const needle__field **out, needle_error *err)
{
    if (update->base && (count == 0 || update->same_files)) {
        *out = update->base->table.schema;
        return NEEDLE_OK;
    }
    draft d = {
        .update = update, .files = files, .root = needle__arena_alloc(&update->arena, 1, sizeof *d.root)};
    if (!d.root)
        return needle__no_memory(err);
    *out = d.root;
    NEEDLE__TRY(list_inputs(&d, count, err));
    NEEDLE__TRY(unite(&d, err));
    NEEDLE__TRY(check_declared(&d, err));
    NEEDLE__TRY(check_forgotten(&d, err));
    NEEDLE__TRY(needle__update_unite_expressions(update, &d.inputs, d.root, err));
    for (size_t i = 0; i < update->next.settings.column_count; i++)
        NEEDLE__TRY(check_files(&d, &update->next.settings.columns[i], err));
    return NEEDLE_OK;
}
