#include "source/table.h"

#include <strings.h>

#include "base/options.h"
#include "source/delta/delta.h"
#include "source/directory/table_folder.h"
#include "source/iceberg/iceberg.h"

#define ADDRESS_VERSION "1"

static const char *const format_names[] = {[NEEDLE__ICEBERG] = "iceberg", [NEEDLE__DELTA] = "delta"};

static const struct {
    const char *name;
    size_t offset;
} members[] = {
    {"catalog", offsetof(needle_iceberg_table, catalog)},
    {"location", offsetof(needle_iceberg_table, location)},
    {"warehouse", offsetof(needle_iceberg_table, warehouse)},
    {"namespace", offsetof(needle_iceberg_table, table_namespace)},
    {"name", offsetof(needle_iceberg_table, table_name)},
    {"rest_uri", offsetof(needle_iceberg_table, rest_uri)},
    {"oauth_uri", offsetof(needle_iceberg_table, oauth_uri)},
    {"oauth_scope", offsetof(needle_iceberg_table, oauth_scope)},
    {"oauth_audience", offsetof(needle_iceberg_table, oauth_audience)},
    {"oauth_resource", offsetof(needle_iceberg_table, oauth_resource)},
    {"sigv4_service", offsetof(needle_iceberg_table, sigv4_service)},
    {"sigv4_region", offsetof(needle_iceberg_table, sigv4_region)},
};

static const char **member_at(needle_iceberg_table *place, size_t number)
{
    return (const char **)(void *)((char *)place + members[number].offset);
}

needle_status needle__table_address_of_iceberg(const needle_iceberg_table *table, needle__table_address *out,
                                               needle_error *err)
{
    NEEDLE__TRY(needle__ice_check(table, err));
    out->format = NEEDLE__ICEBERG;
    NEEDLE__TRY(NEEDLE__OPTIONS(&out->place, table, err));
    out->place.struct_size = sizeof out->place;
    return NEEDLE_OK;
}

needle_status needle__table_recognise(needle_store *store, const char *uri, needle__table_format preferred,
                                      const needle__control *control, needle__table_address *out, bool *found,
                                      needle_error *err)
{
    const needle__table_format order[] = {preferred,
                                          preferred == NEEDLE__DELTA ? NEEDLE__ICEBERG : NEEDLE__DELTA};
    *found = false;
    for (size_t i = 0; i < NEEDLE__COUNT(order) && !*found; i++) {
        *out = (needle__table_address){order[i], {.struct_size = sizeof out->place, .location = uri}};
        NEEDLE__TRY(needle__table_folder_is(store, uri, order[i], control, found, err));
    }
    return NEEDLE_OK;
}

needle_status needle__table_open(const needle__table_address *address, const needle__table_job *job,
                                 needle__source **out, needle_error *err)
{
    if (address->format == NEEDLE__DELTA)
        return needle__delta_open(address->place.location, job, out, err);
    return needle__ice_open(&address->place, job, out, err);
}

static needle_status look_for(needle_store *store, const char *uri, const needle__control *control,
                              needle__identity *identity, bool *exists, needle_error *err)
{
    needle_status st = needle__store_stat(store, uri, identity, control, err);
    *exists = st == NEEDLE_OK;
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

/* A log is cleaned up from its oldest entry on. So a witness that outlasts the look for its successor proves
 * that the successor was not cleaned up. */
needle_status needle__table_poll(const needle__bookmark *bookmark, needle_store *store,
                                 const needle__control *control, bool *changed, needle_error *err)
{
    needle__identity identity;
    bool exists = false;
    *changed = true;
    if (!bookmark->witness) {
        uint64_t digest;
        NEEDLE__TRY(needle__ice_digest(bookmark->lease, control, &digest, err));
        *changed = digest != bookmark->digest;
        return NEEDLE_OK;
    }
    if (bookmark->successor)
        NEEDLE__TRY(look_for(store, bookmark->successor, control, &identity, &exists, err));
    if (exists)
        return NEEDLE_OK;
    NEEDLE__TRY(look_for(store, bookmark->witness, control, &identity, &exists, err));
    *changed = !exists || !needle__identity_equal(&identity, &bookmark->identity);
    return NEEDLE_OK;
}

/* A password or a signature travels before the host, or in the query. */
static bool may_hold_secret(const char *text)
{
    const char *host = text && strncasecmp(text, "http", strlen("http")) == 0 ? strstr(text, "://") : NULL;
    if (!host)
        return false;
    host += strlen("://");
    return memchr(host, '@', strcspn(host, "/")) || strchr(host, '?');
}

static void put_members(needle_iceberg_table *place, needle__buf *out)
{
    for (size_t i = 0; i < NEEDLE__COUNT(members); i++) {
        if (may_hold_secret(*member_at(place, i)))
            return;
    }
    for (size_t i = 0; i < NEEDLE__COUNT(members); i++) {
        if (!*member_at(place, i))
            continue;
        needle__buf_terminated(out, members[i].name);
        needle__buf_terminated(out, *member_at(place, i));
    }
}

needle_status needle__table_address_encode(const needle__table_address *address, needle__buf *out,
                                           needle_error *err)
{
    needle_iceberg_table place = address->place;
    char *normalized = NULL;
    if (place.location || (!place.rest_uri && (!place.catalog || strcmp(place.catalog, "hadoop") == 0))) {
        const char **folder = place.location ? &place.location : &place.warehouse;
        NEEDLE__TRY(needle__uri_normalize(*folder, &normalized, err));
        *folder = normalized;
    }
    needle__buf_terminated(out, ADDRESS_VERSION);
    needle__buf_terminated(out, format_names[address->format]);
    put_members(&place, out);
    free(normalized);
    return needle__buf_status(out, err);
}

static bool take_members(needle__bytes in, needle_iceberg_table *place)
{
    while (in.left > 0) {
        const char *name;
        size_t at = 0;
        if (!needle__bytes_string(&in, &name))
            return false;
        while (at < NEEDLE__COUNT(members) && strcmp(members[at].name, name) != 0)
            at++;
        if (at == NEEDLE__COUNT(members) || !needle__bytes_string(&in, member_at(place, at)))
            return false;
    }
    return true;
}

needle_status needle__table_address_decode(needle__bytes stored, needle__table_address *out,
                                           needle_error *err)
{
    const char *version, *format;
    *out = (needle__table_address){NEEDLE__ICEBERG, {.struct_size = sizeof out->place}};
    if (stored.left == 0)
        return NEEDLE_OK;
    bool readable = needle__bytes_string(&stored, &version) && strcmp(version, ADDRESS_VERSION) == 0 &&
                    needle__bytes_string(&stored, &format) && take_members(stored, &out->place);
    for (size_t i = 0; readable && i < NEEDLE__COUNT(format_names); i++) {
        out->format = (needle__table_format)i;
        if (strcmp(format, format_names[i]) == 0)
            return NEEDLE_OK;
    }
    return needle__fail(
        err, NEEDLE_EVERSION,
        "the index names its table in a form that this Needle does not know; upgrade to a newer one");
}
