#include "ingest/files/load.h"

#include <unistd.h>

#include "auth/scope.h"
#include "base/digest.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "lake/write/view_check.h"

enum { DEFAULT_MEMORY_BYTES = 1 << 30, MOST_THREADS = 1024, REPORT_BYTES = 256 };

static needle_status settle_options(needle_ingest_options *o, needle_error *err)
{
    const uint64_t orders = NEEDLE_INGEST_DAY_FIRST | NEEDLE_INGEST_MONTH_FIRST;
    const uint64_t decimals = NEEDLE_INGEST_DECIMAL_COMMA | NEEDLE_INGEST_DECIMAL_POINT;
    const uint64_t quoting = NEEDLE_INGEST_QUOTED | NEEDLE_INGEST_UNQUOTED;
    NEEDLE__TRY(needle__flags_check(
        o->flags, orders | decimals | quoting | NEEDLE_INGEST_IGNORE_UNKNOWN | NEEDLE_INGEST_REPORT_BAD_ROWS,
        err));
    if ((o->flags & decimals) == decimals)
        return needle__fail(err, NEEDLE_EINVAL,
                            "numbers cannot have both a decimal comma and a decimal point");
    if ((o->flags & quoting) == quoting)
        return needle__fail(err, NEEDLE_EINVAL, "cells cannot be both quoted and unquoted");
    if (o->bad_rows && o->flags & NEEDLE_INGEST_REPORT_BAD_ROWS)
        return needle__fail(err, NEEDLE_EINVAL, "bad rows go to a file or into the report, not both");
    if (o->format > NEEDLE_INGEST_PARQUET)
        return needle__fail(err, NEEDLE_EINVAL, "there is no input format %u", o->format);
    if ((o->flags & orders) == orders)
        return needle__fail(err, NEEDLE_EINVAL, "dates cannot have both the day and the month first");
    if (o->separator > '~' || o->separator == '"' || o->separator == '\n' || o->separator == '\r')
        return needle__fail(err, NEEDLE_EINVAL,
                            "the separator must be an ASCII character, and no quote or line end");
    if (o->idempotency_key && !*o->idempotency_key)
        return needle__fail(err, NEEDLE_EINVAL, "the idempotency key is empty");
    o->memory_bytes = o->memory_bytes ? o->memory_bytes : DEFAULT_MEMORY_BYTES;
    o->threads = o->threads ? NEEDLE__MIN(o->threads, MOST_THREADS) : needle__core_count();
    return NEEDLE_OK;
}

/* The id covers who writes and where, so one tenant's key can neither swallow nor reveal another's ingest. */
static needle_status derive_id(needle__load *load, const char *table, needle_error *err)
{
    static const char prefix[] = "ingest-";
    const needle__access *a = &load->access;
    const char *salt = needle__catalog_id(load->lake->catalog);
    uint8_t digest[NEEDLE__SHA256_SIZE];
    needle__buf text = {0};
    needle__buf_varint(&text, (uint64_t)a->pinned.table->id);
    needle__buf_sized(&text, table, strlen(table));
    needle__buf_byte(&text, (uint8_t)((a->tenant_text.data != NULL) + 2 * (a->key_text.data != NULL)));
    needle__buf_sized(&text, a->tenant.next, a->tenant.left);
    needle__buf_sized(&text, a->key.next, a->key.left);
    needle__buf_text(&text, load->options.idempotency_key);
    needle_status st = needle__buf_status(&text, err);
    if (st == NEEDLE_OK) {
        needle__hmac_sha256(salt, strlen(salt), text.data, text.size, digest);
        memcpy(load->id, prefix, sizeof prefix);
        needle__hex(digest, sizeof digest, load->id + sizeof prefix - 1);
    }
    needle__buf_release(&text);
    return st;
}

needle_status needle__load_open(needle__load *load, needle_lake *lake, const char *table,
                                const needle_ingest_options *opts, needle_error *err)
{
    needle_ingest_options *o = &load->options;
    *load = (needle__load){.lake = lake, .now_ms = needle__wall_ms()};
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    NEEDLE__TRY(NEEDLE__OPTIONS(o, opts, err));
    NEEDLE__TRY(settle_options(o, err));
    NEEDLE__TRY(needle__control_init(&load->control, o->hooks, o->timeout_ms, err));
    NEEDLE__TRY(needle__text_check(o->namespace_id, "the namespace", err));

    needle__access_request request = {o->scope, NEEDLE_ACTION_WRITE, table, o->namespace_id};
    needle__lake_invalidate(lake);
    NEEDLE__TRY(needle__access_resolve(lake, &request, &load->arena, &load->access, &load->control, err));
    const needle__table_def *def = load->access.pinned.table;
    needle__input_rules rules = {.ignore_unknown = o->flags & NEEDLE_INGEST_IGNORE_UNKNOWN,
                                 .warnings = needle__arena_alloc(&load->arena, 1, sizeof *rules.warnings)};
    if (!rules.warnings)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__epoch_parse(o->epoch_unit, &rules.epoch_unit, err));
    const needle__table_def *guarded;
    NEEDLE__TRY(needle__view_check_extend(lake, def, &load->arena, &guarded, &load->control, err));
    NEEDLE__TRY(
        needle__row_validator_init(&load->validator, guarded, &load->access, rules, &load->arena, err));
    if (!load->access.tenant_text.data) /* a tenant is not told of the views */
        load->validator.visible = guarded->schema;
    load->bad_rows = (needle__bad_rows){.on = o->bad_rows || o->flags & NEEDLE_INGEST_REPORT_BAD_ROWS,
                                        .path = o->bad_rows,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
    if (o->idempotency_key) {
        NEEDLE__TRY(derive_id(load, table, err));
        NEEDLE__TRY(needle__idempotency_open(lake->catalog, def, load->id, o->idempotency_key, &load->retry,
                                             &load->control, err));
        load->now_ms = load->retry.now_ms;
        load->bad_rows.written = load->retry.landed.seq && o->bad_rows && access(o->bad_rows, F_OK) == 0;
    }
    /* The last quarter is for the text that is being parsed. */
    needle__part_write_options staging = {.lake = lake,
                                          .table = def,
                                          .memory_bytes = o->memory_bytes / 4 * 3,
                                          .threads = o->threads,
                                          .control = &load->control};
    return needle__staging_open(&staging, &load->staging, err);
}

needle_status needle__load_add(needle__load *load, const needle__column *batch, needle_error *err)
{
    load->rows += batch->length;
    needle__idempotency_add(&load->retry, batch);
    if (batch->length == 0 || load->retry.landed.seq)
        return NEEDLE_OK;
    return needle__staging_add(load->staging, batch, err);
}

static needle_status publish(needle__load *load, needle__buf *json, needle_error *err)
{
    const needle__pinned *pinned = &load->access.pinned;
    uint64_t landed = load->retry.landed.seq;
    needle__commit_result result = {landed ? landed : pinned->seq, landed != 0};
    needle__commit commit = {.id = load->id[0] ? load->id : NULL,
                             .kind = "ingest",
                             .table_id = pinned->table->id,
                             .base_seq = pinned->seq};
    NEEDLE__TRY(needle__idempotency_finish(&load->retry, &commit, err));
    if (!landed && (load->rows > 0 || commit.id)) {
        NEEDLE__TRY(needle__staging_finish(load->staging, &commit.added, &commit.added_count, err));
        needle_status st = needle__catalog_commit(load->lake->catalog, &commit, &result, &load->control, err);
        load->maybe_committed = st == NEEDLE_OK ? !result.repeated : st == NEEDLE_EUNAVAILABLE;
        needle__lake_invalidate(load->lake);
        NEEDLE__TRY(st);
    }
    size_t parts = result.repeated ? 0 : commit.added_count;
    uint64_t bytes = 0;
    for (size_t i = 0; i < parts; i++)
        bytes += commit.added[i].identity.size;
    needle__json_uint(json, "rows", result.repeated ? 0 : load->rows);
    needle__json_uint(json, "parts", parts);
    needle__json_uint(json, "bytes", bytes);
    needle__json_bool(json, "repeated", result.repeated);
    if (!needle__scope_confined(load->options.scope))
        needle__json_uint(json, "seq", result.seq);
    needle__json_close(json, '}');
    return NEEDLE_OK;
}

/* Leaves room for the rest, so that nothing can fail once the commit has landed. */
static needle_status begin_report(needle__load *load, needle__buf *json, needle_error *err)
{
    needle__json_open(json, NULL, '{');
    needle__input_warnings_report(load->validator.rules.warnings, json);
    NEEDLE__TRY(needle__bad_rows_finish(&load->bad_rows, json, err));
    needle__buf_reserve(json, REPORT_BYTES);
    return needle__buf_status(json, err);
}

needle_status needle__load_commit(needle__load *load, char **report, needle_error *err)
{
    needle__buf json = {0};
    needle_status st = begin_report(load, &json, err);
    if (st == NEEDLE_OK)
        st = publish(load, &json, err);
    load->succeeded = st == NEEDLE_OK;
    if (st == NEEDLE_OK)
        needle__input_warnings_log(load->validator.rules.warnings, &load->control);
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    return st;
}

void needle__load_close(needle__load *load)
{
    needle__bad_rows_close(&load->bad_rows, load->succeeded || load->maybe_committed);
    needle__staging_close(load->staging, !load->maybe_committed);
    needle__pinned_release(&load->access.pinned);
    needle__arena_release(&load->arena);
}
