#include "store/remote/s3/endpoints.h"

#include <ctype.h>
#include <stdio.h>

#include "base/memory.h"

typedef struct {
    const char *region_prefix;
    const char *domain, *dual_stack_domain, *sign_in_domain;
} partition;

static const partition PARTITIONS[] = {
    {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn", "amazonaws.cn"},
    {"us-gov-", "amazonaws.com", "api.aws", "amazonaws-us-gov.com"},
    {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu", "amazonaws-eusc.eu"},
    {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov", "c2shome.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud", "sc2shome.sgov.gov"},
    {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk", "csphome.adc-e.uk"},
    {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov", "csphome.hci.ic.gov"},
    {"", "amazonaws.com", "api.aws", "aws.amazon.com"},
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const partition *partition_of(const char *region)
{
    const partition *p = PARTITIONS;
    while (!starts_with(region, p->region_prefix))
        p++;
    return p;
}

needle_status needle__aws_configured_endpoint(const needle__profile *profile, const char *service,
                                              needle__buf *out, needle_error *err)
{
    if (needle__profile_flag(profile, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                             "ignore_configured_endpoint_urls"))
        return NEEDLE_OK;
    char variable[96], nested[96];
    snprintf(nested, sizeof nested, "%s.endpoint_url", service);
    snprintf(variable, sizeof variable, "AWS_ENDPOINT_URL_%s", service);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
    const char *endpoint = needle__env(variable);
    endpoint = endpoint ? endpoint : needle__env("AWS_ENDPOINT_URL");

    needle__config_section services = {0};
    needle_status st =
        endpoint ? NEEDLE_OK : needle__profile_link(profile, "services", "services", &services, err);
    if (st == NEEDLE_OK && !endpoint)
        endpoint = needle__config_section_get(&services, nested);
    if (!endpoint || !endpoint[0])
        endpoint = needle__profile_get(profile, "endpoint_url");
    if (st == NEEDLE_OK && !endpoint && needle__profile_get(profile, nested))
        st = needle__fail(err, NEEDLE_EINVAL,
                          "the AWS profile \"%s\" has an endpoint_url below %s, which AWS's tools ignore; "
                          "move it to the profile itself or to a services section",
                          profile->name, service);
    if (st == NEEDLE_OK && endpoint)
        needle__buf_text(out, endpoint);
    needle__config_section_release(&services);
    return st == NEEDLE_OK ? needle__buf_status(out, err) : st;
}

needle__aws_variant needle__aws_variant_of(const needle_service_options *options,
                                           const needle__profile *profile)
{
    return (needle__aws_variant){
        .fips = options->fips || needle__profile_flag(profile, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"),
        .dual_stack = options->dual_stack ||
                      needle__profile_flag(profile, "AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint")};
}

bool needle__aws_wants_global_host(const needle__profile *profile, const char *variable, const char *name,
                                   const char *usual)
{
    const char *choice = needle__profile_setting(profile, variable, name);
    const char *mode = needle__profile_setting(profile, "AWS_DEFAULTS_MODE", "defaults_mode");
    if (!choice && mode && strcasecmp(mode, "legacy") != 0)
        return false;
    return starts_with(choice ? choice : usual, "legacy");
}

needle_status needle__aws_s3_host(const char *region, needle__aws_variant variant, needle__bytes zone,
                                  needle__buf *out, needle_error *err)
{
    const char *domain = partition_of(region)->domain;
    const char *fips = variant.fips ? "-fips" : "", *dual_stack = variant.dual_stack ? ".dualstack" : "";
    if (variant.fips && starts_with(region, "cn-"))
        return needle__fail(err, NEEDLE_EINVAL, "S3 has no FIPS host in %s; turn use_fips_endpoint off",
                            region);
    if (variant.accelerate && (variant.fips || zone.left > 0))
        return needle__fail(err, NEEDLE_EINVAL,
                            "use_accelerate_endpoint works neither with FIPS nor with a directory bucket");
    if (zone.left > 0)
        needle__buf_printf(out, "s3express%s-%.*s%s.%s.%s", fips, (int)zone.left, (const char *)zone.next,
                           dual_stack, region, domain);
    else if (variant.accelerate)
        needle__buf_printf(out, "s3-accelerate%s.%s", dual_stack, domain);
    else if (variant.global && !variant.fips && !variant.dual_stack && strcmp(region, "us-east-1") == 0)
        needle__buf_printf(out, "s3.%s", domain);
    else
        needle__buf_printf(out, "s3%s%s.%s.%s", fips, dual_stack, region, domain);
    return NEEDLE_OK;
}

static void write_host(const char *service, const char *region, needle__aws_variant variant, needle__buf *out)
{
    const partition *p = partition_of(region);
    const char *label = service;
    if (strcmp(service, "sso") == 0)
        label = "portal.sso";
    else if (strcmp(service, "sso_oidc") == 0)
        label = "oidc";

    /* In GovCloud, the ordinary hosts of STS and SSO are their FIPS hosts. */
    bool gov_fips = variant.fips && !variant.dual_stack && starts_with(region, "us-gov-");
    if (gov_fips && (strcmp(service, "sts") == 0 || starts_with(service, "sso")))
        variant.fips = false;

    bool signs_in = strcmp(service, "signin") == 0;
    if (signs_in && !variant.fips && !variant.dual_stack)
        needle__buf_printf(out, "%s.signin.%s", region, p->sign_in_domain);
    else if (signs_in && gov_fips && strcmp(region, "us-gov-west-1") == 0)
        needle__buf_printf(out, "signin-fips.%s", p->sign_in_domain);
    else if (signs_in && gov_fips)
        needle__buf_printf(out, "%s.signin-fips.%s", region, p->sign_in_domain);
    else
        needle__buf_printf(out, "%s%s.%s.%s", label, variant.fips ? "-fips" : "", region,
                           variant.dual_stack ? p->dual_stack_domain : p->domain);
}

/* The regions that the global host of STS serves. */
static bool is_early_region(const char *region)
{
    static const char *const regions[] = {
        "ap-northeast-1", "ap-south-1", "ap-southeast-1", "ap-southeast-2", "ca-central-1",
        "eu-central-1",   "eu-north-1", "eu-west-1",      "eu-west-2",      "eu-west-3",
        "sa-east-1",      "us-east-1",  "us-east-2",      "us-west-1",      "us-west-2"};
    for (size_t i = 0; i < NEEDLE__COUNT(regions); i++) {
        if (strcmp(region, regions[i]) == 0)
            return true;
    }
    return false;
}

static needle_status resolve(const needle__service_settings *settings, const needle__profile *profile,
                             const char *service, const char *region, needle__buf *out, bool *is_global,
                             needle_error *err)
{
    needle__service_address address = {0};
    size_t start = out->size;
    NEEDLE__TRY(
        needle__service_address_set_region(&address, region ? region : settings->address.region, err));
    NEEDLE__TRY(needle__aws_configured_endpoint(profile, service, out, err));
    if (out->size > start) {
        NEEDLE__TRY(needle__service_address_set_endpoint(&address, needle__buf_string(out) + start, -1, err));
        out->size = start;
        needle__buf_text(out, address.endpoint);
        return NEEDLE_OK;
    }

    needle__aws_variant variant = needle__aws_variant_of(settings->options, profile);
    variant.fips = variant.fips || settings->address.variant.fips; /* as a region's name may ask */
    bool has_region = region || settings->s3.has_region, is_sts = strcmp(service, "sts") == 0;
    if (!has_region && !is_sts)
        return needle__fail(err, NEEDLE_EINVAL, "no region is set for %s; set AWS_REGION", service);
    bool legacy = is_early_region(address.region) &&
                  needle__aws_wants_global_host(profile, "AWS_STS_REGIONAL_ENDPOINTS",
                                                "sts_regional_endpoints", "regional");
    *is_global = is_sts && !variant.fips && !variant.dual_stack && (!has_region || legacy);
    needle__buf_text(out, "https://");
    if (*is_global)
        needle__buf_text(out, "sts.amazonaws.com");
    else
        write_host(service, address.region, variant, out);
    return NEEDLE_OK;
}

needle_status needle__aws_endpoint(const needle__service_settings *settings, const char *service,
                                   const char *region, needle__buf *out, const char **signing_region,
                                   needle_error *err)
{
    needle__profile profile;
    bool is_global = false;
    needle_status st = needle__profile_load(NULL, &profile, err);
    if (st == NEEDLE_OK)
        st = resolve(settings, &profile, service, region, out, &is_global, err);
    needle__profile_release(&profile);
    region = region ? region : settings->address.region;
    if (signing_region)
        *signing_region = is_global ? "us-east-1" : region;
    return st == NEEDLE_OK ? needle__buf_status(out, err) : st;
}
