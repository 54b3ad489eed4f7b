#include "index/format/registry.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/memory.h"
#include "index/format/object.h"

/* The checksum is the last member, and covers every byte before it. */
#define ENDING ",\"checksum\":\"%016" PRIx64 "\"}\n"
enum { ENDING_SIZE = 32 };

static const char *const kinds[] = {"fragment", "state", "checkpoint", "share", "plan", "included"};

needle__ref_name needle__ref_format(const needle__ref *ref)
{
    needle__ref_name name;
    snprintf(name.text, sizeof name.text, "%06" PRIu64 "-%016" PRIx64 ".%s", ref->generation, ref->id,
             kinds[ref->kind]);
    return name;
}

bool needle__ref_parse(const char *name, needle__ref *out)
{
    char *end;
    *out = (needle__ref){.generation = strtoull(name, &end, 10)};
    if (*end != '-')
        return false;
    out->id = strtoull(end + 1, NULL, 16);
    for (size_t kind = 0; kind < NEEDLE__COUNT(kinds); kind++) {
        out->kind = (needle__ref_kind)kind;
        if (strcmp(needle__ref_format(out).text, name) == 0)
            return true;
    }
    return false;
}

void needle__registry_write_u64(needle__buf *out, const char *name, uint64_t value)
{
    needle__json_next(out, name);
    needle__buf_printf(out, "\"%" PRIu64 "\"", value);
}

static const cJSON *member(const cJSON *json, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(json, name);
}

bool needle__registry_read_u64(const cJSON *json, const char *name, uint64_t *out)
{
    const char *text = cJSON_GetStringValue(member(json, name));
    if (!text || !*text || text[strspn(text, "0123456789")])
        return false;
    errno = 0;
    *out = strtoull(text, NULL, 10);
    return errno == 0;
}

needle_status needle__registry_read_text(needle__arena *arena, const cJSON *json, const char *name,
                                         const char **out, needle_error *err)
{
    const char *text = cJSON_GetStringValue(member(json, name));
    *out = text ? needle__arena_text(arena, text) : NULL;
    return text && !*out ? needle__no_memory(err) : NEEDLE_OK;
}

void needle__ref_write(needle__buf *out, const char *name, const needle__ref *ref)
{
    needle__json_open(out, name, '{');
    needle__json_text(out, "object", needle__ref_format(ref).text);
    needle__registry_write_u64(out, "size", ref->size);
    needle__json_close(out, '}');
}

bool needle__ref_read(const cJSON *json, needle__ref *out)
{
    const char *name = cJSON_GetStringValue(member(json, "object"));
    return name && needle__ref_parse(name, out) && needle__registry_read_u64(json, "size", &out->size);
}

void needle__refs_write(needle__buf *out, const char *name, const needle__ref *refs, size_t count)
{
    needle__json_open(out, name, '[');
    for (size_t i = 0; i < count; i++)
        needle__ref_write(out, NULL, &refs[i]);
    needle__json_close(out, ']');
}

needle_status needle__refs_read(needle__arena *arena, const cJSON *json, const char *name, needle__ref **out,
                                size_t *count, needle_error *err)
{
    const cJSON *list = member(json, name);
    *count = 0;
    *out = needle__arena_alloc(arena, (size_t)cJSON_GetArraySize(list), sizeof **out);
    if (!*out)
        return needle__no_memory(err);
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next) {
        if (!needle__ref_read(item, &(*out)[(*count)++]))
            return NEEDLE_ECORRUPT;
    }
    return NEEDLE_OK;
}

static void write_fragment(const needle__fragment_ref *fragment, needle__buf *out)
{
    needle__json_open(out, NULL, '{');
    needle__json_text(out, "name", fragment->name);
    needle__refs_write(out, "objects", fragment->objects, fragment->object_count);
    if (fragment->included_count > 0) {
        needle__refs_write(out, "included", fragment->included, fragment->included_count);
        needle__registry_write_u64(out, "included_without", fragment->included_without);
    }
    needle__json_close(out, '}');
}

void needle__registry_write(const needle__registry *registry, needle__buf *out)
{
    needle__json_open(out, NULL, '{');
    needle__json_uint(out, "format_version", NEEDLE__INDEX_VERSION);
    needle__registry_write_u64(out, "generation", registry->generation);
    needle__registry_write_u64(out, "indexed_at", registry->indexed_at);
    needle__json_text(out, "root", registry->root);
    needle__settings_write(&registry->settings, out);
    needle__json_text(out, "table_id", registry->table_id);
    needle__json_text(out, "as_of", registry->as_of);
    needle__registry_write_u64(out, "mapping", registry->mapping);
    needle__registry_write_u64(out, "files", registry->totals.files);
    needle__registry_write_u64(out, "bytes", registry->totals.bytes);
    needle__registry_write_u64(out, "rows", registry->totals.rows);
    needle__registry_write_u64(out, "entries", registry->totals.entries);
    needle__registry_write_u64(out, "null_keys", registry->totals.null_keys);
    needle__registry_write_u64(out, "files_without_checksums", registry->totals.files_without_checksums);
    needle__ref_write(out, "state", &registry->state);
    needle__json_open(out, "fragments", '[');
    for (size_t i = 0; i < registry->fragment_count; i++)
        write_fragment(&registry->fragments[i], out);
    needle__json_close(out, ']');
    needle__buf_printf(out, ENDING, needle__hash(out->data, out->size, 0));
}

static needle_status damaged(const char *uri, const char *what, needle_error *err)
{
    return needle__object_damaged(&(needle__object){.uri = (char *)uri}, what, err);
}

static needle_status read_fragments(needle__arena *arena, const char *uri, const cJSON *list,
                                    needle__registry *out, needle_error *err)
{
    out->fragments = needle__arena_alloc(arena, (size_t)cJSON_GetArraySize(list), sizeof *out->fragments);
    if (!out->fragments)
        return needle__no_memory(err);
    for (const cJSON *item = list->child; item; item = item->next) {
        needle__fragment_ref *fragment = &out->fragments[out->fragment_count++];
        NEEDLE__TRY(needle__registry_read_text(arena, item, "name", &fragment->name, err));
        needle_status st =
            needle__refs_read(arena, item, "objects", &fragment->objects, &fragment->object_count, err);
        if (st == NEEDLE_OK)
            st = needle__refs_read(arena, item, "included", &fragment->included, &fragment->included_count,
                                   err);
        if (st == NEEDLE_ENOMEM)
            return st;
        if (st != NEEDLE_OK || !fragment->name || fragment->object_count == 0)
            return damaged(uri, "a fragment is incomplete", err);
        (void)needle__registry_read_u64(item, "included_without", &fragment->included_without);
    }
    return NEEDLE_OK;
}

static bool checksum_matches(needle__bytes text)
{
    char ending[ENDING_SIZE + 1];
    if (text.left < ENDING_SIZE)
        return false;
    snprintf(ending, sizeof ending, ENDING, needle__hash(text.next, text.left - ENDING_SIZE, 0));
    return memcmp(ending, text.next + text.left - ENDING_SIZE, ENDING_SIZE) == 0;
}

static needle_status read_members(needle__arena *arena, const char *uri, needle__bytes text,
                                  const cJSON *json, needle__registry *out, needle_error *err)
{
    const cJSON *version = member(json, "format_version"), *fragments = member(json, "fragments");
    if (!cJSON_IsNumber(version))
        return damaged(uri, "it has no format_version", err);
    if (version->valueint > NEEDLE__INDEX_VERSION)
        return needle__fail(
            err, NEEDLE_EVERSION,
            "%s has format_version %d, but this Needle reads up to %d; upgrade to a newer one", uri,
            version->valueint, NEEDLE__INDEX_VERSION);
    if (!checksum_matches(text))
        return damaged(uri, "its checksum does not match", err);

    if (!needle__registry_read_u64(json, "generation", &out->generation) ||
        !needle__registry_read_u64(json, "indexed_at", &out->indexed_at) ||
        !needle__registry_read_u64(json, "mapping", &out->mapping) ||
        !needle__registry_read_u64(json, "files", &out->totals.files) ||
        !needle__registry_read_u64(json, "bytes", &out->totals.bytes) ||
        !needle__registry_read_u64(json, "rows", &out->totals.rows) ||
        !needle__registry_read_u64(json, "entries", &out->totals.entries) ||
        !needle__registry_read_u64(json, "null_keys", &out->totals.null_keys) ||
        !needle__ref_read(member(json, "state"), &out->state) || !fragments || !cJSON_IsArray(fragments))
        return damaged(uri, "a member is missing", err);
    if (!needle__registry_read_u64(json, "files_without_checksums", &out->totals.files_without_checksums))
        out->totals.files_without_checksums = out->totals.files; /* as in version 1 */
    NEEDLE__TRY(needle__registry_read_text(arena, json, "root", &out->root, err));
    NEEDLE__TRY(needle__registry_read_text(arena, json, "table_id", &out->table_id, err));
    NEEDLE__TRY(needle__registry_read_text(arena, json, "as_of", &out->as_of, err));
    needle_status st = needle__settings_read(arena, member(json, "settings"), &out->settings, err);
    if (st != NEEDLE_OK)
        return st == NEEDLE_ENOMEM ? st : damaged(uri, "its settings are not valid", err);
    return read_fragments(arena, uri, fragments, out, err);
}

needle_status needle__registry_read(needle__arena *arena, const char *uri, needle__bytes text,
                                    needle__registry *out, needle_error *err)
{
    *out = (needle__registry){0};
    cJSON *json = text.left > 0 ? cJSON_ParseWithLength((const char *)text.next, text.left) : NULL;
    if (!json)
        return checksum_matches(text) ? needle__no_memory(err) : damaged(uri, "it is not JSON", err);
    needle_status st = read_members(arena, uri, text, json, out, err);
    cJSON_Delete(json);
    return st;
}

bool needle__registry_names(const needle__registry *registry, uint64_t id)
{
    bool named = registry && registry->state.id == id;
    for (size_t i = 0; registry && i < registry->fragment_count; i++) {
        for (size_t j = 0; j < registry->fragments[i].object_count; j++)
            named |= registry->fragments[i].objects[j].id == id;
        for (size_t j = 0; j < registry->fragments[i].included_count; j++)
            named |= registry->fragments[i].included[j].id == id;
    }
    return named;
}
