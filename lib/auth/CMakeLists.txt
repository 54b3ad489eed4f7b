needle_sources(claims.c key_set.c key_source.c mint.c public_key.c scope.c verify.c)
needle_requires(jansson)
needle_requires_library(mbedx509 mbedtls/x509_crt.h)
