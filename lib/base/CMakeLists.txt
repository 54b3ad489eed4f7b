needle_sources(arena.c buf.c control.c digest.c error.c json.c json_tokens.c mapping.c memory.c options.c system.c temporary.c utf8.c)
needle_requires(libxxhash libcjson)
needle_requires_library(mbedcrypto mbedtls/sha256.h)
