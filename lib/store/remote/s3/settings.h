/* Completes the options for S3 from Needle's own variables, then those of AWS's tools, and then the profile.
 */
#ifndef NEEDLE_STORE_REMOTE_S3_SETTINGS_H
#define NEEDLE_STORE_REMOTE_S3_SETTINGS_H

#include "store/remote/client/settings.h"

/* `service` is the table of S3. */
needle_status needle__s3_settings_load(const needle__service *service, const needle_service_options *options,
                                       needle__service_settings *out, needle_error *err);

#endif
