#include "store/remote/s3/settings.h"

#include "base/memory.h"
#include "store/remote/s3/endpoints.h"

enum { LEAST_PART_MB = 5, LARGEST_PART_MB = 1024 };

static const char *first_of(const char *a, const char *b)
{
    return a ? a : b;
}

static needle_status load_encryption(const needle_service_options *options, needle__s3_settings *out,
                                     needle_error *err)
{
    const char *sse = options->sse, *key = options->sse_kms_key_id;
    if (!sse || strncmp(sse, "aws:kms", strlen("aws:kms")) == 0)
        key = first_of(key, needle__env("NEEDLE_S3_SSE_KMS_KEY_ID"));
    sse = first_of(sse, needle__env("NEEDLE_S3_SSE"));
    if (key && !sse)
        sse = "aws:kms";
    NEEDLE__TRY(needle__setting_copy(out->sse, sizeof out->sse, sse, "sse (NEEDLE_S3_SSE)", err));
    NEEDLE__TRY(needle__setting_copy(out->sse_kms_key_id, sizeof out->sse_kms_key_id, key,
                                     "the id of the KMS key", err));
    bool uses_kms = strcmp(out->sse, "aws:kms") == 0 || strcmp(out->sse, "aws:kms:dsse") == 0;
    if (sse && !uses_kms && strcmp(out->sse, "AES256") != 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "sse (NEEDLE_S3_SSE) is \"%s\"; use AES256, aws:kms or aws:kms:dsse", out->sse);
    if (key && !uses_kms)
        return needle__fail(err, NEEDLE_EINVAL,
                            "a KMS key is given, but sse (NEEDLE_S3_SSE) is AES256; use aws:kms");
    return NEEDLE_OK;
}

static needle_status load_part_size(const needle_service_options *options, needle__s3_settings *out,
                                    needle_error *err)
{
    uint64_t megabytes = 0, bytes = options->part_bytes;
    if (!bytes) {
        NEEDLE__TRY(needle__env_number("NEEDLE_S3_PART_MB", 1, &megabytes, err));
        bytes = megabytes << 20;
    }
    if (bytes && (bytes < LEAST_PART_MB << 20 || bytes > LARGEST_PART_MB << 20))
        return needle__fail(err, NEEDLE_EINVAL,
                            "the size of a part (NEEDLE_S3_PART_MB) must be from %d to %d MiB", LEAST_PART_MB,
                            LARGEST_PART_MB);
    out->part_bytes = (size_t)bytes;
    return NEEDLE_OK;
}

static needle_status load_features(const needle_service_options *options, const needle__profile *profile,
                                   needle__s3_settings *out, needle_error *err)
{
    out->no_express_sessions = needle__profile_flag(profile, "AWS_S3_DISABLE_EXPRESS_SESSION_AUTH",
                                                    "s3_disable_express_session_auth");
    out->requester_pays = options->requester_pays;
    if (!out->requester_pays)
        NEEDLE__TRY(needle__env_flag("NEEDLE_S3_REQUESTER_PAYS", &out->requester_pays, err));
    NEEDLE__TRY(load_encryption(options, out, err));
    NEEDLE__TRY(load_part_size(options, out, err));
    const char *ca_file =
        first_of(needle__profile_get(profile, "ca_bundle"), needle__env("REQUESTS_CA_BUNDLE"));
    return needle__setting_copy(out->ca_file, sizeof out->ca_file, ca_file, "the path of the CA bundle", err);
}

/* Turns the names that stand for a kind of host, such as fips-us-east-1 and aws-global, into real regions. */
static void read_pseudo_region(needle__service_settings *out)
{
    char *region = out->address.region, *mark = strstr(region, "fips-");
    mark = mark ? mark : strstr(region, "-fips");
    if (mark) {
        char *rest = mark + strlen("-fips");
        memmove(mark, rest, strlen(rest) + 1);
        out->address.variant.fips = true;
    }
    if (strcmp(region, "aws-global") == 0) {
        memcpy(region, "us-east-1", sizeof "us-east-1");
        out->s3.has_region = false;
    }
}

static void choose_variant(const needle_service_options *options, const needle__profile *profile,
                           needle__service_settings *out)
{
    needle__aws_variant *variant = &out->address.variant;
    *variant = needle__aws_variant_of(options, profile);
    if (!options->dual_stack && needle__profile_get(profile, "s3.use_dualstack_endpoint"))
        variant->dual_stack = needle__profile_flag(profile, NULL, "s3.use_dualstack_endpoint");
    variant->accelerate = needle__profile_flag(profile, NULL, "s3.use_accelerate_endpoint");
    read_pseudo_region(out);
    const char *name = "s3_us_east_1_regional_endpoint";
    name = needle__profile_get(profile, name) ? name : "s3.us_east_1_regional_endpoint";
    variant->global =
        !out->s3.has_region ||
        needle__aws_wants_global_host(profile, "AWS_S3_US_EAST_1_REGIONAL_ENDPOINT", name, "legacy");
}

static needle_status load(const needle__service *service, const needle_service_options *options,
                          const needle__profile *profile, needle__buf *endpoint,
                          needle__service_settings *out, needle_error *err)
{
    static const needle__variable_family families[] = {{"NEEDLE_S3_", false}, {"RAP_S3_", false}};
    needle__settings_sources sources = {
        .service = service,
        .families = families,
        .family_count = NEEDLE__COUNT(families),
        .key_family_count = NEEDLE__COUNT(families),
        .region = first_of(needle__env("AWS_REGION"),
                           needle__profile_setting(profile, "AWS_DEFAULT_REGION", "region")),
        .addressing_style = needle__profile_get(profile, "s3.addressing_style"),
    };
    if (!options->endpoint && !needle__settings_variable(&sources, "ENDPOINT")) {
        NEEDLE__TRY(needle__profile_require(profile, err));
        NEEDLE__TRY(needle__aws_configured_endpoint(profile, "s3", endpoint, err));
    }
    if (endpoint->size > 0) {
        sources.endpoint = needle__buf_string(endpoint);
        if (!sources.addressing_style || strcmp(sources.addressing_style, "virtual") != 0)
            sources.addressing_style = "path";
    }
    NEEDLE__TRY(needle__settings_service(options, &sources, out, err));
    out->s3.has_region = options->region || sources.region || needle__settings_variable(&sources, "REGION");
    choose_variant(options, profile, out);
    return load_features(options, profile, &out->s3, err);
}

needle_status needle__s3_settings_load(const needle__service *service, const needle_service_options *options,
                                       needle__service_settings *out, needle_error *err)
{
    needle__profile profile;
    needle__buf endpoint = {0};
    needle_status st = needle__profile_load(NULL, &profile, err);
    if (st == NEEDLE_OK)
        st = load(service, options, &profile, &endpoint, out, err);
    needle__profile_release(&profile);
    needle__buf_release(&endpoint);
    return st;
}
