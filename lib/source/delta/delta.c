#include "source/delta/delta.h"

#include "base/json.h"
#include "column/text.h"
#include "source/delta/log_listing.h"
#include "source/delta/memo.h"
#include "source/delta/partition.h"
#include "source/delta/replay.h"
#include "source/delta/vector.h"

typedef struct {
    needle__source source; /* first, so that a pointer to it is one to the whole */
    needle__arena arena;
    needle__delta_table table;
    needle__delta_snapshot snapshot;
    needle__delta_schema schema;
    needle__delta_partitioning partitioning;
    needle__buf memo;
} delta;

static void close_source(needle__source *source)
{
    delta *self = (delta *)source;
    needle__bookmark_release(&source->bookmark);
    needle__buf_release(&self->memo);
    needle__delta_snapshot_release(&self->snapshot);
    needle__arena_release(&self->arena);
    free(self);
}

static needle_status deleted_rows(needle__source *source, const needle__source_file *file,
                                  needle__row_range **ranges, size_t *count, needle_error *err)
{
    const needle__delta_file *own = file->detail;
    needle__buf rows = {0};
    needle_status st = needle__delta_vector_read(&((delta *)source)->table, &own->vector, &rows, err);
    if (st != NEEDLE_OK) {
        needle__buf_release(&rows);
        return needle__error_prefix(err, st, "the deletion vector of %s", strrchr(file->uri, '/') + 1);
    }
    *ranges = (needle__row_range *)(void *)rows.data;
    *count = rows.size / sizeof **ranges;
    return NEEDLE_OK;
}

static needle_status describe_version(delta *self, needle_error *err)
{
    needle__buf text = {0};
    needle__json_open(&text, NULL, '{');
    needle__json_int(&text, "version", self->snapshot.version);
    needle__json_int(&text, "timestamp_ms", self->snapshot.timestamp_ms);
    needle__json_next(&text, "timestamp");
    needle__buf_byte(&text, '"');
    needle__text_instant(self->snapshot.timestamp_ms, &text);
    needle__buf_byte(&text, '"');
    needle__json_text(&text, "table_id", self->source.table_id);
    needle__json_close(&text, '}');
    self->source.as_of = text.failed ? NULL : needle__arena_copy(&self->arena, text.data, text.size);
    needle__buf_release(&text);
    return self->source.as_of ? NEEDLE_OK : needle__no_memory(err);
}

/* `partitions` leads to a file that already has a partition's values, since many files share them. */
static needle_status describe_file(delta *self, size_t at, needle__hash_map *partitions, needle_error *err)
{
    needle__delta_file *own = &self->snapshot.files[at];
    needle__source_file *file = &self->source.files[at];
    file->uri = own->uri;
    file->identity.size = own->size;
    file->deletes = needle__delta_vector_digest(&own->vector);
    file->detail = own;
    if (own->foreign) /* this fails, and says why */
        return needle__delta_resolve(&self->arena, self->table.folder, own->uri, &file->uri, err);
    if (self->partitioning.count == 0)
        return NEEDLE_OK;
    const needle__hash_pair *first = needle__hash_map_add(partitions, own->values, (int64_t)at);
    if (!first)
        return needle__no_memory(err);
    if ((size_t)first->value == at)
        return needle__delta_partition_values(&self->arena, &self->partitioning, own->values, file, err);
    file->values = self->source.files[first->value].values;
    file->value_count = self->partitioning.count;
    return NEEDLE_OK;
}

static needle_status list_files(delta *self, needle_error *err)
{
    self->source.file_count = self->snapshot.file_count;
    self->source.files =
        needle__arena_alloc(&self->arena, self->source.file_count, sizeof *self->source.files);
    if (!self->source.files)
        return needle__no_memory(err);
    needle__hash_map partitions = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < self->source.file_count; i++) {
        st = describe_file(self, i, &partitions, err);
        if (st != NEEDLE_OK)
            needle__error_add_prefix(err, st, "data file %s", self->snapshot.files[i].uri);
    }
    needle__hash_map_release(&partitions);
    return st;
}

/* A log that has lost its newest entries would bring deleted rows back. */
static needle_status check_lineage(delta *self, int64_t indexed_version, needle_error *err)
{
    const char *id = self->source.table_id = needle__doc_text(self->snapshot.metadata, "id");
    if (!id)
        return needle__fail(err, NEEDLE_ECORRUPT, "its metadata has no id");
    if (self->table.indexed_id && !self->snapshot.had_indexed_id)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the index follows the table with the id %s, but this one has %s; if the table "
                            "was replaced, build a new index",
                            self->table.indexed_id, id);
    if (self->snapshot.version < indexed_version)
        return needle__fail(err, NEEDLE_ENOTFOUND,
                            "the log entry " NEEDLE__DELTA_VERSION
                            ".json is missing, though the index is at version %" PRId64
                            "; restore the log, or build a new index",
                            self->snapshot.version + 1, indexed_version);
    return NEEDLE_OK;
}

static needle_status describe_table(delta *self, const needle__field *earlier, needle_error *err)
{
    const json_t *metadata = self->snapshot.metadata;
    needle__delta_mode mode;
    NEEDLE__TRY(needle__delta_protocol_check(&self->snapshot, &mode, err));
    needle_status st = needle__delta_schema_parse(&self->arena, metadata, mode, earlier, &self->schema, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "schema");
    NEEDLE__TRY(
        needle__delta_partitioning_parse(&self->arena, metadata, &self->schema, &self->partitioning, err));
    NEEDLE__TRY(describe_version(self, err));
    return list_files(self, err);
}

/* A feature that Needle does not know may well be why the log looks damaged. */
static needle_status replay(delta *self, needle_error *err)
{
    needle__delta_mode mode;
    needle_error why;
    needle_status st = needle__delta_replay(&self->table, &self->snapshot, err);
    if (st != NEEDLE_ECORRUPT)
        return st;
    needle_status refusal = needle__delta_protocol_check(&self->snapshot, &mode, &why);
    if (refusal != NEEDLE_EUNSUPPORTED && refusal != NEEDLE_EVERSION)
        return st;
    return needle__fail(err, refusal, "Delta table %s: %s", self->table.folder, why.message);
}

static needle_status load(delta *self, const needle__table_job *job, needle_error *err)
{
    const needle__delta_snapshot *snapshot = &self->snapshot;
    needle__field earlier = {0};
    if (job->table_id)
        NEEDLE__TRY(needle__delta_memo_read(&self->arena, job->memo, self->table.folder, &self->snapshot,
                                            &earlier, err));
    int64_t indexed_version = snapshot->version;
    NEEDLE__TRY(replay(self, err));
    needle_status st = check_lineage(self, indexed_version, err);
    if (st == NEEDLE_OK)
        st = describe_table(self, &earlier, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "Delta table %s", self->table.folder);
    NEEDLE__TRY(
        needle__delta_memo_write(self->table.folder, snapshot, &self->schema.mapping, &self->memo, err));
    self->source.memo = needle__buf_bytes(&self->memo);

    needle__bookmark *bookmark = &self->source.bookmark;
    bookmark->witness = needle__strdup(snapshot->witness);
    bookmark->identity = snapshot->witness_identity;
    bookmark->successor = needle__delta_commit_uri(&self->table, snapshot->version + 1);
    return bookmark->witness && bookmark->successor ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__delta_open(const char *folder, const needle__table_job *job, needle__source **out,
                                 needle_error *err)
{
    *out = NULL;
    delta *self = needle__calloc(1, sizeof *self);
    if (!self)
        return needle__no_memory(err);
    self->table = (needle__delta_table){folder, job->store, job->control, job->table_id};
    self->source = (needle__source){.schema = &self->schema.root,
                                    .name_mapping = &self->schema.mapping,
                                    .deleted_rows = deleted_rows,
                                    .close = close_source};
    needle_status st = load(self, job, err);
    if (st == NEEDLE_OK)
        *out = &self->source;
    else
        close_source(&self->source);
    return st;
}
