/* Resolves the endpoints of AWS's services as botocore's rules do: an endpoint that the user has configured,
 * or else a host in the region's partition. */
#ifndef NEEDLE_STORE_REMOTE_S3_ENDPOINTS_H
#define NEEDLE_STORE_REMOTE_S3_ENDPOINTS_H

#include "store/remote/client/settings.h"
#include "store/remote/s3/profile.h"

/* Appends the endpoint that the environment or the profile sets for a service, if any. `service` is an id as
 * a services section spells it, such as "sso_oidc". */
needle_status needle__aws_configured_endpoint(const needle__profile *profile, const char *service,
                                              needle__buf *out, needle_error *err);

/* The variant that the options, the environment and the profile ask for in all services. */
needle__aws_variant needle__aws_variant_of(const needle_service_options *options,
                                           const needle__profile *profile);

/* Whether a setting such as sts_regional_endpoints asks for the global host. `usual` is its default. */
bool needle__aws_wants_global_host(const needle__profile *profile, const char *variable, const char *name,
                                   const char *usual);

/* Appends the host of S3, without a bucket. `zone` is that of a directory bucket, or else empty. */
needle_status needle__aws_s3_host(const char *region, needle__aws_variant variant, needle__bytes zone,
                                  needle__buf *out, needle_error *err);

/* Appends the URL of a service other than S3, with no slash at its end. A NULL `region` is that of the
 * settings. *signing_region, unless that is NULL, is set to the region that signatures must name. */
needle_status needle__aws_endpoint(const needle__service_settings *settings, const char *service,
                                   const char *region, needle__buf *out, const char **signing_region,
                                   needle_error *err);

#endif
