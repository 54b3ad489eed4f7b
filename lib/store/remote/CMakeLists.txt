needle_sources(
  transport/attempt.c transport/checksum.c transport/curl.c transport/event_loop.c transport/hedge.c
  transport/plain_request.c transport/reply.c transport/retry.c transport/wave.c transport/xml.c
  client/api_call.c client/credentials.c client/error_reply.c client/grants.c client/listing.c client/object.c client/part_upload.c
  client/range_read.c client/session.c client/settings.c client/singleflight.c
  client/oauth.c client/secret_text.c
  s3/aws_keys.c s3/aws_request.c s3/bucket_policy.c s3/list.c s3/multipart.c s3/object_url.c s3/profile.c s3/remote_signing.c s3/request.c
  s3/roles.c s3/s3.c s3/sigv4.c
  s3/config_file.c s3/credential_process.c s3/endpoints.c s3/express.c s3/login.c s3/settings.c s3/shell_words.c
  s3/sign_in.c s3/sso.c s3/sts.c gcs/default_credentials.c
  gcs/gcs.c http/http.c http/url_secrets.c
  azure/account.c azure/assertion.c azure/azure.c azure/blocks.c azure/identity.c azure/list.c
  azure/refusals.c azure/request.c azure/sas.c azure/shared_key.c azure/soft_delete.c
  backend.c services.c)
needle_requires(expat jansson)

# libcurl is loaded at first use, so only its headers are needed here.
pkg_check_modules(NEEDLE_DEP_libcurl REQUIRED QUIET libcurl>=7.80)
target_include_directories(needle_objects SYSTEM PRIVATE ${NEEDLE_DEP_libcurl_INCLUDE_DIRS})
set_property(GLOBAL APPEND PROPERTY NEEDLE_LINK_FLAGS -ldl)
