#include "source/iceberg/iceberg.h"

#include "base/json.h"
#include "base/memory.h"
#include "column/text.h"
#include "sort/nearly_sorted.h"
#include "source/formats/hash_map.h"
#include "source/iceberg/catalog.h"
#include "source/iceberg/deletes.h"
#include "source/iceberg/partition.h"
#include "store/uri.h"

typedef struct {
    needle__source source; /* first, so that a pointer to it is one to the whole */
    needle__arena arena;
    needle__ice_catalog catalog;
    needle__ice_table table;
    needle__ice_live_files files;
    needle__ice_delete_index delete_index;
    needle__ice_deletes *deletes;
} iceberg;

static void close_source(needle__source *source)
{
    iceberg *self = (iceberg *)source;
    needle__ice_deletes_close(self->deletes);
    needle__ice_delete_index_release(&self->delete_index);
    needle__ice_live_files_release(&self->files);
    needle__ice_catalog_release(&self->catalog);
    needle__bookmark_release(&source->bookmark);
    needle__arena_release(&self->arena);
    free(self);
}

static needle_status deleted_rows(needle__source *source, const needle__source_file *file,
                                  needle__row_range **ranges, size_t *count, needle_error *err)
{
    return needle__ice_deleted_rows(((iceberg *)source)->deletes, file, ranges, count, err);
}

/* The id comes as text too, for readers that hold JSON numbers as doubles. */
static needle_status describe_snapshot(iceberg *self, needle_error *err)
{
    const needle__ice_metadata *table = &self->table.metadata;
    needle__buf text = {0};
    needle__json_open(&text, NULL, '{');
    if (table->snapshot) {
        needle__json_int(&text, "snapshot_id", table->snapshot_id);
        needle__json_next(&text, "snapshot");
        needle__buf_printf(&text, "\"%lld\"", (long long)table->snapshot_id);
        needle__json_int(&text, "timestamp_ms", table->snapshot_ms);
        needle__json_next(&text, "timestamp");
        needle__buf_byte(&text, '"');
        needle__text_instant(table->snapshot_ms, &text);
        needle__buf_byte(&text, '"');
    } else {
        needle__buf_text(&text,
                         "\"snapshot_id\":null,\"snapshot\":null,\"timestamp_ms\":null,\"timestamp\":null");
    }
    needle__json_int(&text, "schema_id", table->schema_id);
    needle__json_text(&text, "table_uuid", table->uuid);
    needle__json_close(&text, '}');
    self->source.as_of = text.failed ? NULL : needle__arena_copy(&self->arena, text.data, text.size);
    needle__buf_release(&text);
    return self->source.as_of ? NEEDLE_OK : needle__no_memory(err);
}

/* `partitions` leads to a file that already has a partition's values, since many files share them. */
static needle_status describe_file(iceberg *self, size_t at, needle__hash_map *partitions, needle_error *err)
{
    needle__ice_entry *entry = &self->files.data[at];
    needle__source_file *file = &self->source.files[at];
    *file = (needle__source_file){.identity.size = entry->size, .rows = entry->rows, .detail = entry};

    NEEDLE__TRY(needle__table_path_kept(&self->arena, entry->path, &file->uri, err));
    const needle__hash_pair *first = needle__hash_map_add(partitions, entry->partition, (int64_t)at);
    if (!first)
        return needle__no_memory(err);
    if ((size_t)first->value == at)
        return needle__ice_partition_values(&self->arena, &self->table.metadata, entry->partition, file, err);
    file->values = self->source.files[first->value].values;
    file->value_count = self->source.files[first->value].value_count;
    return NEEDLE_OK;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const needle__source_file *)a)->uri, ((const needle__source_file *)b)->uri);
}

static needle_status list_files(iceberg *self, needle_error *err)
{
    size_t count = self->source.file_count = self->files.data_count;
    needle__source_file *files = self->source.files = needle__arena_alloc(&self->arena, count, sizeof *files);
    if (!files)
        return needle__no_memory(err);
    needle__hash_map partitions = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++) {
        st = describe_file(self, i, &partitions, err);
        if (st != NEEDLE_OK)
            needle__error_add_prefix(err, st, "data file %s", self->files.data[i].path);
        else
            st = needle__ice_match_digest(&self->delete_index, &self->files.data[i], &files[i].deletes, err);
    }
    needle__hash_map_release(&partitions);
    NEEDLE__TRY(st);

    needle__sort_nearly_sorted(files, count, sizeof *files, compare_files);
    for (size_t i = 1; i < count; i++) {
        if (compare_files(&files[i - 1], &files[i]) == 0)
            return needle__fail(
                err, NEEDLE_EUNSUPPORTED,
                "the snapshot lists the data file %s twice; roll back the commit that added it "
                "again, or run rewrite_data_files",
                files[i].uri);
    }
    return NEEDLE_OK;
}

static needle_status load_metadata(iceberg *self, const needle_iceberg_table *wanted,
                                   const needle__table_job *job, needle_error *err)
{
    needle__ice_metadata *table = &self->table.metadata;
    NEEDLE__TRY(needle__ice_catalog_load(wanted, job->store, job->control, &self->catalog, err));
    needle_status st = needle__ice_metadata_parse(&self->arena, self->catalog.metadata, wanted, table, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%s", self->catalog.label);
    if (job->table_id && strcmp(job->table_id, table->uuid) != 0)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "%s: the index follows the table with table-uuid %s, but this one has %s; if the table "
            "was replaced, build a new index",
            self->catalog.label, job->table_id, table->uuid);
    self->table.store = self->catalog.lease ? needle_iceberg_lease_store(self->catalog.lease) : job->store;
    self->table.control = job->control;
    return NEEDLE_OK;
}

/* The location that the metadata gives the table, if the metadata was read from a folder outside it; or NULL.
 */
static const char *former_location(iceberg *self)
{
    const char *location = needle__doc_text(self->catalog.metadata, "location"), *uri;
    const char *file = self->catalog.label;
    if (self->catalog.lease || !location || !*location ||
        needle__table_path_kept(&self->arena, location, &uri, NULL) != NEEDLE_OK)
        return NULL;
    return needle__uri_below(file, uri, strlen(uri)) ? NULL : uri;
}

/* Iceberg's paths are absolute, so a table whose folder was moved still names the files where they were. */
static needle_status load_files(iceberg *self, needle__bytes memo, needle_error *err)
{
    needle_status st = needle__ice_live_files_load(&self->table, memo, &self->files, err);
    const char *location = st == NEEDLE_ENOTFOUND || st == NEEDLE_ESTOREACCESS ? former_location(self) : NULL;
    if (!location)
        return st;
    return needle__error_prefix(
        err, st,
        "the table seems to have been moved from %s, where its metadata still places its "
        "files; move it back, or rewrite its paths with rewrite_table_path",
        location);
}

static needle_status load(iceberg *self, const needle_iceberg_table *wanted, const needle__table_job *job,
                          needle_error *err)
{
    const needle__ice_metadata *table = &self->table.metadata;
    NEEDLE__TRY(load_metadata(self, wanted, job, err));
    NEEDLE__TRY(load_files(self, job->memo, err));
    NEEDLE__TRY(needle__ice_delete_index_init(&self->delete_index, table, &self->files, err));
    NEEDLE__TRY(
        needle__ice_deletes_open(&self->table, &self->delete_index, job->memory_bytes, &self->deletes, err));
    self->source = (needle__source){.schema = table->schemas,
                                    .table_id = table->uuid,
                                    .store = self->table.store,
                                    .bookmark = self->catalog.bookmark,
                                    .memo = needle__buf_bytes(&self->files.memo),
                                    .name_mapping = table->name_mapping,
                                    .deleted_rows = deleted_rows,
                                    .close = close_source};
    self->catalog.bookmark = (needle__bookmark){0};
    self->source.bookmark.lease = self->catalog.lease;
    self->catalog.lease = NULL;
    NEEDLE__TRY(describe_snapshot(self, err));
    return list_files(self, err);
}

needle_status needle__ice_check(const needle_iceberg_table *table, needle_error *err)
{
    needle_iceberg_table checked;
    return needle__ice_table_options(table, &checked, err);
}

needle_status needle__ice_open(const needle_iceberg_table *table, const needle__table_job *job,
                               needle__source **out, needle_error *err)
{
    needle_iceberg_table wanted;
    *out = NULL;
    NEEDLE__TRY(needle__ice_table_options(table, &wanted, err));
    iceberg *self = needle__calloc(1, sizeof *self);
    if (!self)
        return needle__no_memory(err);
    needle_status st = load(self, &wanted, job, err);
    if (st == NEEDLE_OK)
        *out = &self->source;
    else
        close_source(&self->source);
    return st;
}
