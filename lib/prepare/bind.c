/* Finds the partition, key and time columns in the input's schema. */
#include "base/memory.h"
#include "base/options.h"
#include "column/epoch.h"
#include "column/key.h"
#include "column/names.h"
#include "column/text.h"
#include "index/format/declared_types.h"
#include "parquet/write/plan.h"
#include "prepare/job.h"

typedef struct {
    const needle__field *schema;
    const needle__field *folders;
    const char *names[NEEDLE__MAX_ORDER];
    size_t count;
} sort_list;

/* Leaves out a column that is listed already, or that only a folder gives. */
static void add_column(sort_list *list, const char *name)
{
    if (needle__name_find(list->folders, name) >= 0 && needle__name_find(list->schema, name) < 0)
        return;
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->names[i], name) == 0)
            return;
    }
    list->names[list->count++] = name;
}

static needle_status check_names(const char *const *names, size_t count, size_t most, const char *role,
                                 needle_error *err)
{
    if (count > most)
        return needle__fail(err, NEEDLE_EINVAL, "%zu %s columns are too many; the most is %zu", count, role,
                            most);
    for (size_t i = 0; i < count; i++) {
        if (!names || !names[i])
            return needle__fail(err, NEEDLE_EINVAL, "the name of a %s column is NULL", role);
    }
    return NEEDLE_OK;
}

static needle_status drop_partition_columns(needle__prepare_job *job, const needle__field *schema,
                                            needle_error *err)
{
    needle__field *kept = &job->file_schema;
    *kept = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    kept->children = needle__arena_alloc(&job->arena, schema->child_count, sizeof *kept->children);
    job->file_columns = needle__arena_alloc(&job->arena, schema->child_count, sizeof *job->file_columns);
    if (!kept->children || !job->file_columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < schema->child_count; i++) {
        bool dropped = false;
        for (size_t p = 0; p < job->partition.count; p++) {
            if (job->partition.paths[p].depth > 1)
                return needle__fail(err, NEEDLE_EINVAL,
                                    "cannot partition by \"%s\", which is inside a struct",
                                    job->partition.paths[p].field->name);
            dropped |= job->partition.paths[p].steps[0] == i;
        }
        if (!dropped) {
            job->file_columns[kept->child_count] = i;
            kept->children[kept->child_count++] = schema->children[i];
        }
    }
    return NEEDLE_OK;
}

static const char *time_column(const needle__prepare_job *job, const needle__field *schema)
{
    ptrdiff_t usual = needle__name_find(schema, "timestamp");
    if (job->spec.time_column)
        return job->spec.time_column;
    return usual >= 0 && needle__time_unit_ns(&schema->children[usual]) != 0 ? "timestamp" : NULL;
}

/* A partition column keeps its type in the index, although its values become the names of folders. */
static needle_status add_partition_folders(needle__prepare_job *job, needle_error *err)
{
    needle__field *folders = &job->folders;
    needle__field *all =
        needle__arena_alloc(&job->arena, folders->child_count + job->partition.count, sizeof *all);
    if (!all)
        return needle__no_memory(err);
    for (size_t i = 0; i < folders->child_count; i++)
        all[i] = folders->children[i];
    *folders = (needle__field){"", NEEDLE__STRUCT, .child_count = folders->child_count, .children = all};
    for (size_t i = 0; i < job->partition.count; i++) {
        const needle__field *column = job->partition.paths[i].field;
        ptrdiff_t declared = needle__name_find(&job->declared, column->name);
        if (needle__field_find(folders, column->name) >= 0)
            continue;
        needle__field *folder = &all[folders->child_count++];
        *folder = (needle__field){.name = column->name, .nullable = true};
        needle__field_retype(folder, declared >= 0 ? &job->declared.children[declared] : column);
        if (declared < 0 && folder->type == NEEDLE__INT) /* as any other Hive column of integers */
            folder->width = sizeof(int64_t);
    }
    return NEEDLE_OK;
}

needle_status needle__prepare_check_names(needle__prepare_job *job, needle_error *err)
{
    const needle_prepare_options *o = &job->opts;
    needle__epoch_unit unit;
    NEEDLE__TRY(
        check_names(job->spec.key_columns, job->spec.key_column_count, NEEDLE__MAX_KEY_PARTS, "key", err));
    NEEDLE__TRY(check_names(o->partition_columns, o->partition_column_count,
                            NEEDLE__MAX_ORDER - NEEDLE__MAX_KEY_PARTS - 1, "partition", err));
    NEEDLE__TRY(
        needle__flags_check(job->spec.flags, NEEDLE_BUILD_SKIP_BAD_FILES | NEEDLE_BUILD_WHOLE_KEYS, err));
    NEEDLE__TRY(needle__epoch_parse(job->spec.epoch_unit, &unit, err));
    return needle__declared_parse(&job->arena, &job->spec, &job->declared, err);
}

needle_status needle__prepare_bind(needle__prepare_job *job, const needle__field *schema, needle_error *err)
{
    const needle_prepare_options *o = &job->opts;
    sort_list list = {.schema = schema, .folders = &job->folders};
    for (size_t i = 0; i < o->partition_column_count; i++)
        add_column(&list, o->partition_columns[i]);
    size_t partitions = list.count;
    for (size_t i = 0; i < job->spec.key_column_count; i++)
        add_column(&list, job->spec.key_columns[i]);
    job->file.key_count = list.count - partitions;
    const char *time = time_column(job, schema);
    if (time)
        add_column(&list, time);

    job->sort.schema = schema;
    NEEDLE__TRY(needle__order_resolve(&job->arena, schema, list.names, list.count, &job->sort.order, err));
    job->partition = (needle__row_order){job->sort.order.paths, partitions};
    NEEDLE__TRY(drop_partition_columns(job, schema, err));
    NEEDLE__TRY(add_partition_folders(job, err));

    needle__row_order within;
    NEEDLE__TRY(needle__order_resolve(&job->arena, &job->file_schema, list.names + partitions,
                                      list.count - partitions, &within, err));
    job->file.schema = &job->file_schema;
    job->file.sorted_by = within.paths;
    job->file.sorted_count = within.count;

    needle__out_plan plan; /* refuses a type now, and not after a long sort */
    return needle__out_plan_make(&job->arena, &job->file_schema, &plan, err);
}
