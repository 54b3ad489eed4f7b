#include "source/delta/protocol.h"

#include <inttypes.h>
#include <strings.h>

#include "base/memory.h"

#define COORDINATOR "delta.coordinatedCommits.commitCoordinator-preview"
#define ONLY_THE_CATALOG "so only its catalog knows its newest commits, and Needle reads the log alone"

enum { MAPPING_READER = 2, FEATURES_READER = 3 };

static const char *const readable[] = {
    "columnMapping",       "deletionVectors",      "timestampNtz",
    "typeWidening",        "typeWidening-preview", "v2Checkpoint",
    "vacuumProtocolCheck", "variantShredding",     "variantShredding-preview",
    "variantType",         "variantType-preview"};

static needle_status check_feature(const char *name, needle_error *err)
{
    if (!name)
        return needle__fail(err, NEEDLE_ECORRUPT, "the name of a reader feature is not a string");
    for (size_t i = 0; i < NEEDLE__COUNT(readable); i++) {
        if (strcasecmp(name, readable[i]) == 0)
            return NEEDLE_OK;
    }
    if (strcmp(name, "catalogManaged") == 0 || strcmp(name, "catalogOwned-preview") == 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "it has the reader feature \"%s\", " ONLY_THE_CATALOG,
                            name);
    return needle__fail(
        err, NEEDLE_EUNSUPPORTED,
        "it has the reader feature \"%s\", which is not supported; drop the feature, or upgrade Needle",
        name);
}

static needle_status check_protocol(const json_t *protocol, bool *may_map, needle_error *err)
{
    const json_t *features = needle__doc_member(protocol, "readerFeatures");
    int64_t version;
    if (!needle__doc_int64(protocol, "minReaderVersion", &version) || (features && !json_is_array(features)))
        return needle__fail(err, NEEDLE_ECORRUPT, "its protocol is malformed");
    if (version > FEATURES_READER)
        return needle__fail(err, NEEDLE_EVERSION,
                            "it needs reader version %" PRId64
                            ", but this Needle reads up to %d; upgrade to a newer one",
                            version, FEATURES_READER);
    *may_map = version == MAPPING_READER;
    for (size_t i = 0; i < json_array_size(features); i++) {
        const char *name = needle__doc_string(json_array_get(features, i));
        NEEDLE__TRY(check_feature(name, err));
        *may_map |= strcasecmp(name, "columnMapping") == 0;
    }
    return NEEDLE_OK;
}

static needle_status parse_mode(const char *name, needle__delta_mode *out, needle_error *err)
{
    static const char *const names[] = {
        [NEEDLE__DELTA_UNMAPPED] = "none", [NEEDLE__DELTA_BY_NAME] = "name", [NEEDLE__DELTA_BY_ID] = "id"};
    for (size_t i = 0; i < NEEDLE__COUNT(names); i++) {
        *out = (needle__delta_mode)i;
        if (strcasecmp(name, names[i]) == 0)
            return NEEDLE_OK;
    }
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "the column mapping mode \"%s\" is not supported", name);
}

needle_status needle__delta_protocol_check(const needle__delta_snapshot *s, needle__delta_mode *mode,
                                           needle_error *err)
{
    const json_t *properties = json_object_get(s->metadata, "configuration");
    const char *provider = needle__doc_text(json_object_get(s->metadata, "format"), "provider");
    const char *mapping = needle__doc_text(properties, "delta.columnMapping.mode");
    bool may_map;
    NEEDLE__TRY(check_protocol(s->protocol, &may_map, err));
    if (needle__doc_member(properties, COORDINATOR))
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "it has the feature \"coordinatedCommits-preview\", " ONLY_THE_CATALOG);
    if (provider && strcasecmp(provider, "parquet") != 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "its files are in the format \"%s\", not Parquet",
                            provider);
    return parse_mode(mapping && may_map ? mapping : "none", mode, err);
}
