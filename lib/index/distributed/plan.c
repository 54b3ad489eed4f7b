#include "index/distributed/plan.h"

#include "base/json.h"
#include "base/memory.h"
#include "index/build/publish.h"

#define BYTES_A_SHARE (4ULL << 30)
#define BYTES_A_RANGE (64ULL << 30)

enum { MOST_SHARES = 1 << 16, MOST_RANGES = 256 }; /* a reader holds a file open for each remote range */
enum { PART_REGISTRY, PART_MAPPING, PART_FOLDERS };

/* In a share's section, this is followed by the file's deleted row ranges, and its names padded to 8 bytes.
 */
typedef struct {
    uint64_t size;
    int64_t mtime_ns;
    uint64_t has_identity;
    uint64_t rows;
    uint64_t deletes;
    uint64_t range_count;
    uint64_t names_size;
} stored_file;

static void encode_file(const needle__pending_file *pending, needle__buf *names, needle__buf *out)
{
    const needle__source_file *file = pending->file;
    names->size = 0;
    needle__fragment_encode_names(file->uri, file->has_identity ? file->identity.tag : "", file->values,
                                  file->value_count, names);
    stored_file stored = {file->identity.size, file->identity.mtime_ns, file->has_identity, file->rows,
                          file->deletes,       pending->deleted.count,  names->size};
    needle__buf_append(out, &stored, sizeof stored);
    needle__buf_append(out, pending->deleted.items, pending->deleted.count * sizeof(needle__row_range));
    needle__buf_append(out, names->data, names->size);
    needle__buf_zeros(out, (0 - out->size) % 8);
    out->failed |= names->failed;
}

/* Each share takes neighbouring files, at least one, until it has its part of the bytes that are left. */
static needle_status write_shares(const needle__diff *diff, size_t shares, uint64_t bytes,
                                  needle__object_writer *writer, needle_error *err)
{
    needle__buf list = {0}, names = {0};
    needle_status st = NEEDLE_OK;
    for (size_t share = 0, next = 0; st == NEEDLE_OK && share < shares; share++, list.size = 0) {
        size_t first = next, later = shares - share - 1;
        uint64_t part = bytes / (later + 1), taken = 0;
        do {
            taken += diff->scans[next].file->identity.size;
            encode_file(&diff->scans[next++], &names, &list);
        } while (next + later < diff->scan_count &&
                 (later == 0 || taken + diff->scans[next].file->identity.size / 2 <= part));
        bytes -= taken;
        st = needle__object_add(writer, NEEDLE__SECTION_SHARE, (uint32_t)share, &list, next - first, err);
    }
    needle__buf_release(&list);
    needle__buf_release(&names);
    return st;
}

static needle_status write_object(needle__update *u, const needle__diff *diff, size_t shares, uint64_t bytes,
                                  needle__ref *ref, needle_error *err)
{
    needle__buf registry = {0}, mapping = {0}, folders = {0};
    needle__registry next = u->next;
    next.fragment_count = 0;
    needle__registry_write(&next, &registry);
    if (u->rules.name_mapping)
        needle__field_encode(u->rules.name_mapping, &mapping);
    if (u->rules.folders && !u->rules.table)
        needle__field_encode(u->rules.folders, &folders);
    needle__object_writer writer;
    needle_status st = needle__update_create(u, NEEDLE__REF_PLAN, ref, &writer, &u->job.control, err);
    if (st == NEEDLE_OK)
        st = needle__object_add(&writer, NEEDLE__SECTION_PLAN, PART_REGISTRY, &registry, 0, err);
    if (st == NEEDLE_OK)
        st = needle__object_add(&writer, NEEDLE__SECTION_PLAN, PART_MAPPING, &mapping, 0, err);
    if (st == NEEDLE_OK)
        st = needle__object_add(&writer, NEEDLE__SECTION_PLAN, PART_FOLDERS, &folders, 0, err);
    if (st == NEEDLE_OK)
        st = needle__update_write_state(u, u->rules.table, &writer, err);
    if (st == NEEDLE_OK)
        st = write_shares(diff, shares, bytes, &writer, err);
    if (st == NEEDLE_OK)
        st = needle__object_commit(&writer, ref->id, &ref->size, err);
    needle__object_writer_close(&writer);
    needle__buf_release(&registry);
    needle__buf_release(&mapping);
    needle__buf_release(&folders);
    return st;
}

needle_status needle__plan_write(needle__update *u, const needle__diff *diff, size_t shares, size_t ranges,
                                 char **message, needle_error *err)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < diff->scan_count; i++)
        bytes += diff->scans[i].file->identity.size;
    shares =
        NEEDLE__MIN(shares ? shares : bytes / BYTES_A_SHARE + 1, NEEDLE__MIN(diff->scan_count, MOST_SHARES));
    if (ranges == 0)
        ranges = bytes / BYTES_A_RANGE + 1;
    ranges = shares == 0 ? 0 : NEEDLE__MIN(ranges, MOST_RANGES);
    needle__ref ref;
    if (diff->changed)
        NEEDLE__TRY(write_object(u, diff, shares, bytes, &ref, err));

    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_uint(&json, "format_version", NEEDLE__INDEX_VERSION);
    needle__json_text(&json, "root", u->index_root->root);
    needle__json_uint(&json, "shares", shares);
    needle__json_uint(&json, "ranges", ranges);
    needle__json_uint(&json, "files", diff->scan_count);
    needle__json_uint(&json, "bytes", bytes);
    needle__registry_write_u64(&json, "base", u->base ? u->base->registry.state.id : 0);
    needle__registry_write_u64(&json, "dropped", diff->dropped);
    needle__registry_write_u64(&json, "unchanged", diff->unchanged);
    needle__json_text(&json, "fragment", u->fragment_name);
    needle__json_bool(&json, "epoch_unit_given", u->epoch_unit_given);
    needle__json_bool(&json, "skip_bad_files", u->next.settings.spec.flags & NEEDLE_BUILD_SKIP_BAD_FILES);
    if (diff->changed)
        needle__ref_write(&json, "plan", &ref);
    needle__json_close(&json, '}');
    return needle__buf_finish(&json, message, err);
}

static needle_status read_field(needle__plan *plan, needle__section_kind kind, uint32_t number,
                                const needle__field **out, needle_error *err)
{
    needle__update *u = plan->update;
    needle__bytes stored;
    NEEDLE__TRY(needle__object_read(&plan->state.object, kind, number, &stored, &u->job.control, err));
    *out = NULL;
    if (stored.left == 0)
        return NEEDLE_OK;
    needle__field *field = needle__arena_alloc(&u->arena, 1, sizeof *field);
    *out = field;
    return field ? needle__field_decode(&u->arena, &stored, field, err) : needle__no_memory(err);
}

static needle_status read_object(needle__plan *plan, const needle__ref *ref, needle_error *err)
{
    needle__update *u = plan->update;
    needle__object *object = &plan->state.object;
    needle__object_wave wave = {0};
    needle__bytes registry;
    NEEDLE__TRY(needle__object_wave_finish(
        &wave, needle__index_root_map(u->index_root, ref, object, &wave, err), &u->job.control, err));
    NEEDLE__TRY(needle__state_load(&plan->state, &u->job.control, err));
    NEEDLE__TRY(
        needle__object_read(object, NEEDLE__SECTION_PLAN, PART_REGISTRY, &registry, &u->job.control, err));
    NEEDLE__TRY(needle__registry_read(&u->arena, object->uri, registry, &u->next, err));
    NEEDLE__TRY(read_field(plan, NEEDLE__SECTION_TABLE, 0, &u->rules.table, err));
    NEEDLE__TRY(read_field(plan, NEEDLE__SECTION_PLAN, PART_MAPPING, &u->rules.name_mapping, err));
    NEEDLE__TRY(read_field(plan, NEEDLE__SECTION_PLAN, PART_FOLDERS, &u->rules.folders, err));
    for (size_t i = 0; i < object->section_count; i++)
        plan->shares += object->sections[i].kind == NEEDLE__SECTION_SHARE;
    return needle__state_forgotten(&plan->state, &u->rules.forgotten, &u->job.control, err);
}

static needle_status read_message(needle__plan *plan, const cJSON *json, const needle_job_options *opts,
                                  unsigned flags, needle_error *err)
{
    const cJSON *version = cJSON_GetObjectItemCaseSensitive(json, "format_version");
    const cJSON *ranges = cJSON_GetObjectItemCaseSensitive(json, "ranges");
    const cJSON *object = cJSON_GetObjectItemCaseSensitive(json, "plan");
    const char *root = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "root"));
    if (version && version->valueint > NEEDLE__INDEX_VERSION)
        return needle__fail(err, NEEDLE_EVERSION,
                            "the plan is from a newer Needle; run one release on every machine");
    uint64_t base;
    needle__ref ref;
    if (!root || !ranges || ranges->valueint < 0 || ranges->valueint > MOST_RANGES ||
        (object ? !needle__ref_read(object, &ref) : ranges->valueint > 0) ||
        !needle__registry_read_u64(json, "base", &base) ||
        !needle__registry_read_u64(json, "dropped", &plan->diff.dropped) ||
        !needle__registry_read_u64(json, "unchanged", &plan->diff.unchanged))
        return needle__fail(err, NEEDLE_EINVAL, "this is not a plan of needle_shares_plan()");
    plan->ranges = (size_t)ranges->valueint;
    plan->diff.changed = object != NULL;

    NEEDLE__TRY(needle__update_start(root, NULL, opts, flags | (object ? 0 : NEEDLE__UPDATE_EXISTING),
                                     &plan->update, err));
    needle__update *u = plan->update;
    if (base != (u->base ? u->base->registry.state.id : 0))
        return needle__fail(err, NEEDLE_ECONFLICT,
                            "the index at %s has changed since this build was planned; plan again",
                            u->index_root->root);
    if (!u->fragment_name)
        NEEDLE__TRY(needle__registry_read_text(&u->arena, json, "fragment", &u->fragment_name, err));
    if (object)
        NEEDLE__TRY(read_object(plan, &ref, err));
    u->epoch_unit_given = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "epoch_unit_given"));
    if (cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "skip_bad_files")))
        u->next.settings.spec.flags |= NEEDLE_BUILD_SKIP_BAD_FILES;
    return NEEDLE_OK;
}

needle_status needle__plan_open(needle__plan *plan, const char *message, const needle_job_options *opts,
                                unsigned flags, needle_error *err)
{
    *plan = (needle__plan){0};
    cJSON *json = message ? cJSON_Parse(message) : NULL;
    needle_status st = read_message(plan, json, opts, flags, err);
    cJSON_Delete(json);
    return st;
}

void needle__plan_close(needle__plan *plan)
{
    needle__object_close(&plan->state.object);
    needle__update_close(plan->update);
}

static needle_status decode_file(needle__plan *plan, needle__bytes *in, needle__pending_file *out,
                                 needle_error *err)
{
    stored_file stored;
    const uint8_t *row_ranges, *names, *padding;
    needle__file_entry entry;
    if (!needle__bytes_copy(in, &stored, sizeof stored) || stored.range_count > in->left ||
        !needle__bytes_take(in, stored.range_count * sizeof(needle__row_range), &row_ranges) ||
        !needle__bytes_take(in, stored.names_size, &names) ||
        !needle__bytes_take(in, (0 - stored.names_size) % 8, &padding) ||
        !needle__fragment_decode_names((needle__bytes){names, stored.names_size}, &entry))
        return needle__object_damaged(&plan->state.object, "bad list of files", err);
    needle__source_file *file = needle__arena_alloc(&plan->update->arena, 1, sizeof *file);
    if (!file)
        return needle__no_memory(err);
    *file = (needle__source_file){.uri = entry.uri,
                                  .has_identity = stored.has_identity,
                                  .rows = stored.rows,
                                  .deletes = stored.deletes};
    entry.record = &(needle__file_record){.size = stored.size, .mtime_ns = stored.mtime_ns};
    needle__fragment_file_identity(&entry, &file->identity);
    *out = (needle__pending_file){
        .file = file, .deleted = {(const needle__row_range *)(const void *)row_ranges, stored.range_count}};
    return needle__fragment_decode_values(&plan->update->arena, entry.values, &file->values,
                                          &file->value_count, err);
}

needle_status needle__plan_files(needle__plan *plan, size_t first, size_t end, needle__pending_file **out,
                                 size_t *count, needle_error *err)
{
    const needle__object *object = &plan->state.object;
    size_t total = *count = 0;
    for (const needle__section *s = object->sections; s < object->sections + object->section_count; s++) {
        if (s->kind == NEEDLE__SECTION_SHARE && s->number >= first && s->number < end)
            total += NEEDLE__MIN(s->count, s->size);
    }
    *out = needle__arena_alloc(&plan->update->arena, total, sizeof **out);
    if (!*out)
        return needle__no_memory(err);
    for (const needle__section *s = object->sections; s < object->sections + object->section_count; s++) {
        needle__bytes in;
        if (s->kind != NEEDLE__SECTION_SHARE || s->number < first || s->number >= end)
            continue;
        NEEDLE__TRY(needle__object_bytes(object, s->offset, s->size, &in, &plan->update->job.control, err));
        for (uint64_t i = 0; i < NEEDLE__MIN(s->count, s->size); i++)
            NEEDLE__TRY(decode_file(plan, &in, &(*out)[(*count)++], err));
    }
    return total > 0 || first == end ? NEEDLE_OK : needle__object_damaged(object, "a share is empty", err);
}
