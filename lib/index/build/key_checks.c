#include "index/build/key_checks.h"

#include "base/memory.h"
#include "column/names.h"
#include "index/build/column_binding.h"
#include "index/build/digest_choice.h"
#include "index/build/included_names.h"
#include "parquet/scan.h"
#include "store/uri.h"

static ptrdiff_t base_position(const needle__update *u, const needle__indexed_column *column)
{
    return u->base ? needle__settings_counterpart(&u->base->registry.settings, column) : -1;
}

const needle__path *needle__update_base_path(const needle__update *u, const needle__indexed_column *column)
{
    ptrdiff_t at = base_position(u, column);
    return at >= 0 ? &u->base->paths[at] : NULL;
}

static const needle__key_source *base_source(const needle__update *u, const needle__indexed_column *column)
{
    ptrdiff_t at = base_position(u, column);
    return at >= 0 ? &u->base->sources[at] : NULL;
}

needle_status needle__update_add_dimensions(needle__update *u, const needle_index_spec *spec,
                                            const needle__field *table, needle_error *err)
{
    bool added;
    NEEDLE__TRY(needle__settings_add_dimensions(&u->arena, &u->next.settings, spec, table, &added, err));
    u->amended |= added;
    u->rescan |= added;
    return NEEDLE_OK;
}

/* Covering values and included columns answer without the lake, which a digest cannot. Keys that look unique
 * in a few new files need not be so in the lake, so a build follows the fragments that stay. */
bool needle__update_allows_digests(const needle__update *u)
{
    const needle_index_spec *spec = &u->next.settings.spec;
    if (spec->key_column_count > 1 || spec->covering || spec->include_count > 0 ||
        u->next.settings.whole_keys || u->next.settings.exact)
        return false;
    if (!u->base || u->rescan)
        return true;
    size_t count = u->members ? u->member_count : u->base->registry.fragment_count;
    for (size_t i = 0; i < count; i++) {
        const needle__postings *keys = needle__fragment_table(u->base->fragments[i], 0, NEEDLE__TABLE_KEYS);
        if (!keys->digests && keys->key_count * keys->ranges >= NEEDLE__FEWEST_DIGESTS)
            return false;
    }
    return true;
}

/* Puts a column in a schema that has room for it, in place of any column of its name. */
static void put_column(needle__field *root, const needle__field *column)
{
    ptrdiff_t at = needle__name_find(root, column->name);
    root->children[at >= 0 ? (size_t)at : root->child_count++] = *column;
}

/* Gives the columns of a file as expressions see them: with its Hive folders, and in their declared types. */
static needle_status see_file(needle__arena *arena, const needle__update *u, const needle__field *schema,
                              const needle__partition_value *values, size_t value_count, needle__field *out,
                              needle_error *err)
{
    const needle__field *declared = &u->next.settings.declared;
    *out = (needle__field){.name = "", .type = NEEDLE__STRUCT, .child_count = schema->child_count};
    out->children = needle__arena_alloc(arena, schema->child_count + value_count, sizeof *out->children);
    if (!out->children)
        return needle__no_memory(err);
    for (size_t i = 0; i < schema->child_count; i++) {
        ptrdiff_t at = needle__name_find(declared, schema->children[i].name);
        out->children[i] = at >= 0 ? declared->children[at] : schema->children[i];
    }
    for (size_t i = 0; i < value_count; i++) {
        needle__field folder = *needle__binding_folder_type(&u->rules, &values[i]);
        folder.name = values[i].name;
        put_column(out, &folder);
    }
    return NEEDLE_OK;
}

/* Adds the columns of a file that `seen` lacks. */
static needle_status add_footer(needle__update *u, const needle__source_file *file, needle__field *seen,
                                needle_error *err)
{
    needle__scan *scan;
    needle__arena scratch = {0};
    needle__field own;
    needle_status st =
        needle__scan_open(u->job.store, file->uri, &file->identity, &u->job.control, &scan, err);
    if (st != NEEDLE_OK) /* scanning reports a damaged file */
        return st == NEEDLE_ECORRUPT || st == NEEDLE_EUNSUPPORTED || st == NEEDLE_ELIMIT ? NEEDLE_OK : st;
    st = see_file(&scratch, u, &needle__scan_schema(scan)->root, file->values, file->value_count, &own, err);
    if (st == NEEDLE_OK)
        st = needle__field_complete(&u->arena, seen, &own, err);
    needle__arena_release(&scratch);
    needle__scan_close(scan);
    return st;
}

/* Types are left to the scan, since a footer cannot tell which columns hold only nulls. */
static needle_status find_operands(const needle__indexed_column *column, const needle__field *seen,
                                   needle_error *err)
{
    needle__arena scratch = {0};
    needle__key_source source;
    needle_status st = needle__settings_source(&scratch, column, seen, false, true, &source, err);
    bool all_found = column->definition->operand_count > 1;
    for (size_t i = 1; st == NEEDLE_EINVAL && i < column->definition->operand_count; i++)
        all_found &= source.operands[i].path.field != NULL;
    needle__arena_release(&scratch);
    return st == NEEDLE_EINVAL && all_found ? NEEDLE_OK : st;
}

static needle_status find_new_columns(const needle__update *u, const needle__field *seen, needle_error *err)
{
    const needle__settings *settings = &u->next.settings;
    for (const needle__indexed_column *c = settings->columns; c < settings->columns + settings->column_count;
         c++) {
        if (c->operands && base_position(u, c) < 0)
            NEEDLE__TRY(find_operands(c, seen, err));
    }
    return needle__included_check_names(u, seen, err);
}

needle_status needle__update_check_expressions(needle__update *u, const needle__source *source,
                                               needle_error *err)
{
    needle__field seen = {.name = "", .type = NEEDLE__STRUCT};
    needle_status st = find_new_columns(u, &seen, err);
    for (size_t i = 0; st == NEEDLE_EINVAL && i < source->file_count; i++) {
        NEEDLE__TRY(add_footer(u, &source->files[i], &seen, err));
        st = find_new_columns(u, &seen, err);
    }
    return st == NEEDLE_EINVAL && seen.child_count == 0 ? NEEDLE_OK : st;
}

/* An operand outlives the last file that had it, so that the index can still be asked. */
static needle_status keep_operands(needle__update *u, const needle__indexed_column *column,
                                   needle__field *root, needle_error *err)
{
    const needle__key_source *was = base_source(u, column);
    for (size_t i = 0; was && i < needle__settings_operand_count(column); i++) {
        needle__path path;
        if (!was->operands[i].path.field ||
            needle__settings_resolve(&column->operands[i], root, &path, NULL, NULL) == NEEDLE_OK)
            continue;
        needle__field old = *u->base->table.schema;
        old.children += was->operands[i].path.steps[0];
        old.child_count = 1;
        NEEDLE__TRY(needle__field_complete(&u->arena, root, &old, err));
    }
    return NEEDLE_OK;
}

static needle_status refuse_types(const needle__indexed_column *column, const char *what,
                                  const needle__field *own, const needle__field *wanted, needle_error *err)
{
    needle__buf types = {0};
    needle__field_describe(own, &types);
    needle__buf_text(&types, " here, which cannot be compared with the ");
    needle__field_describe(wanted, &types);
    needle__error_set(err, NEEDLE_EINVAL, "the %s \"%s\" %s %s of other files",
                      needle__settings_role_name(column->role), column->definition->text, what,
                      needle__buf_string(&types));
    needle__buf_release(&types);
    return NEEDLE_EINVAL;
}

/* A float has other digits in each width. */
static bool gives_same_keys(const needle__field *own, const needle__field *wanted)
{
    if (own->type == NEEDLE__FLOAT && wanted->type == NEEDLE__FLOAT)
        return own->width == wanted->width;
    return needle__key_compatible(own, wanted);
}

static bool has_digests(const needle__update *u)
{
    for (size_t i = 0; i < u->member_count; i++) {
        if (needle__fragment_table(u->members[i].fragment, 0, NEEDLE__TABLE_KEYS)->digests)
            return true;
    }
    return false;
}

/* A scan computes keys in each file's own types, and a lookup confirms digests in those of the whole lake. A
 * decimal has other digits in each scale. */
static needle_status check_scale(const needle__update *u, const needle__indexed_column *column,
                                 const needle__field *here, const needle__field *there, needle_error *err)
{
    if (column->role != NEEDLE__ROLE_KEY || !column->definition->expression || here->scale == there->scale ||
        !has_digests(u))
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EINVAL,
        "the key \"%s\" reads \"%s\", whose scale differs between files, so its digests could "
        "not be confirmed; build with --whole-keys",
        column->definition->text, there->name);
}

static needle_status check_file(needle__arena *scratch, const needle__update *u,
                                const needle__indexed_column *column, const needle__key_source *united,
                                const needle__union_file *file, needle_error *err)
{
    needle__field seen;
    needle__key_source own;
    NEEDLE__TRY(see_file(scratch, u, file->schema, file->values, file->value_count, &seen, err));
    needle_status st = needle__settings_source(scratch, column, &seen, false, false, &own, err);
    if (st != NEEDLE_OK) /* the scan has passed, so the operands at fault hold only nulls */
        return st == NEEDLE_EINVAL ? NEEDLE_OK : st;
    for (size_t i = 0; i < needle__settings_operand_count(column); i++) {
        const needle__field *here = own.operands[i].path.field, *there = united->operands[i].path.field;
        if (here && there && !needle__field_is_nested(there) && !gives_same_keys(here, there))
            return refuse_types(column, "reads", here, there, err);
        if (here && there)
            NEEDLE__TRY(check_scale(u, column, here, there, err));
    }
    return gives_same_keys(own.type, united->type)
               ? NEEDLE_OK
               : refuse_types(column, "gives", own.type, united->type, err);
}

static needle_status check_files(const needle__update *u, const needle__indexed_column *column,
                                 const needle__key_source *united, const needle__union *files,
                                 needle_error *err)
{
    for (size_t i = 0; i < files->file_count; i++) {
        const needle__union_file *file = &files->files[i];
        bool repeats = i > 0 && file->schema == file[-1].schema && file->value_count == file[-1].value_count;
        if (!file->schema || file->rows == 0 || (repeats && file[-1].rows > 0))
            continue;
        needle__arena scratch = {0};
        needle_status st = check_file(&scratch, u, column, united, file, err);
        needle__arena_release(&scratch);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "%s", needle__uri_show(file->uri).text);
    }
    return NEEDLE_OK;
}

/* The digest of a forgotten key would not match the same key in a type of another family. */
static needle_status check_forgotten(const needle__update *u, const needle__indexed_column *column,
                                     const needle__key_source *now, needle_error *err)
{
    const needle__key_source *was = base_source(u, column);
    if (!was || column->role != NEEDLE__ROLE_KEY || u->rules.forgotten.count == 0 ||
        gives_same_keys(was->type, now->type))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "the key \"%s\" has changed its type, which would bring forgotten keys back; build a "
                        "new index, and forget them there",
                        column->definition->text);
}

needle_status needle__update_unite_expressions(needle__update *u, const needle__union *files,
                                               needle__field *root, needle_error *err)
{
    const needle__settings *settings = &u->next.settings;
    for (const needle__indexed_column *c = settings->columns; c < settings->columns + settings->column_count;
         c++) {
        needle__key_source united;
        if (!c->operands)
            continue;
        NEEDLE__TRY(keep_operands(u, c, root, err));
        NEEDLE__TRY(needle__settings_source(&u->arena, c, root, false, true, &united, err));
        NEEDLE__TRY(check_forgotten(u, c, &united, err));
        NEEDLE__TRY(check_files(u, c, &united, files, err));
    }
    return NEEDLE_OK;
}

static needle_status follow_expression(needle__update *u, const needle__indexed_column *column,
                                       const needle__key_source *was, const needle__field *table,
                                       needle_error *err)
{
    for (size_t i = 0; i < needle__settings_operand_count(column); i++) {
        const needle__field *old = was->operands[i].path.field;
        needle__path path;
        NEEDLE__TRY(needle__settings_locate(&column->operands[i], table, true, &path, err));
        if (old && !path.field)
            return needle__settings_missing(&column->operands[i], table, err);
        u->rescan |= old && !needle__field_same(old, path.field, NEEDLE__BY_ID);
    }
    needle__key_source now;
    NEEDLE__TRY(needle__settings_source(&u->arena, column, table, true, false, &now, err));
    return check_forgotten(u, column, &now, err);
}

needle_status needle__update_follow_expressions(needle__update *u, const needle__field *table,
                                                needle_error *err)
{
    const needle__settings *settings = &u->next.settings;
    for (const needle__indexed_column *c = settings->columns; c < settings->columns + settings->column_count;
         c++) {
        const needle__key_source *was = c->operands ? base_source(u, c) : NULL;
        if (was)
            NEEDLE__TRY(follow_expression(u, c, was, table, err));
    }
    return NEEDLE_OK;
}
