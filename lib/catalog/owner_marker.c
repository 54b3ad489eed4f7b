#include "catalog/owner_marker.h"

#include <stdio.h>

#include "base/json.h"
#include "base/json_load.h"
#include "base/memory.h"

enum { FORMAT_VERSION = 2, LONGEST_MARKER = 1 << 16 };

static bool take_integer(const json_t *object, const char *name, int64_t *out)
{
    const json_t *value = json_object_get(object, name);
    *out = json_integer_value(value);
    return json_is_integer(value);
}

static needle_status parse(const char *uri, const json_t *json, needle__owner_marker *out, needle_error *err)
{
    json_int_t version = json_integer_value(json_object_get(json, "format_version"));
    const char *lake = json_string_value(json_object_get(json, "lake"));
    if (version > FORMAT_VERSION)
        return needle__fail(err, NEEDLE_EVERSION,
                            "%s has format_version %lld, and this release reads up to %d; upgrade Needle",
                            uri, version, FORMAT_VERSION);
    if (!lake)
        return NEEDLE_OK;
    (void)snprintf(out->lake, sizeof out->lake, "%s", lake);
    out->owned = version == FORMAT_VERSION;
    out->readable =
        !out->owned || (take_integer(json, "owner_instance", &out->owner.instance) &&
                        take_integer(json, "owner_address", &out->owner.address) &&
                        take_integer(json, "seq", &out->seq) && take_integer(json, "nonce", &out->nonce));
    return NEEDLE_OK;
}

needle_status needle__owner_marker_read(needle_store *store, const char *root, needle__owner_marker *out,
                                        const needle__control *control, needle_error *err)
{
    needle__buf text = {0};
    json_t *json = NULL;
    *out = (needle__owner_marker){0};
    char *uri = needle__format("%s/" NEEDLE__LAKE_MARKER, root);
    if (!uri)
        return needle__no_memory(err);
    needle_status st = needle__store_get(store, uri, LONGEST_MARKER, &text, &out->identity, control, err);
    if (st == NEEDLE_OK)
        st = needle__json_load(text.data, text.size, 0, &json, NULL, err);
    if (st == NEEDLE_OK)
        st = parse(uri, json, out, err);
    json_decref(json);
    needle__buf_release(&text);
    free(uri);
    return st;
}

needle_status needle__owner_marker_write(needle_store *store, const char *root,
                                         const needle__owner_marker *marker, needle__put_mode mode,
                                         const needle__control *control, needle_error *err)
{
    needle__buf text = {0};
    needle__json_open(&text, NULL, '{');
    needle__json_int(&text, "format_version", FORMAT_VERSION);
    needle__json_text(&text, "lake", marker->lake);
    needle__json_int(&text, "owner_instance", marker->owner.instance);
    needle__json_int(&text, "owner_address", marker->owner.address);
    needle__json_int(&text, "seq", marker->seq);
    needle__json_int(&text, "nonce", marker->nonce);
    needle__buf_text(&text, "}\n");
    char *uri = needle__format("%s/" NEEDLE__LAKE_MARKER, root);
    needle_status st = uri ? needle__buf_status(&text, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__store_put(store, uri, needle__buf_bytes(&text), mode,
                               mode == NEEDLE__PUT_IF_MATCH ? &marker->identity : NULL, control, err);
    needle__buf_release(&text);
    free(uri);
    return st;
}
