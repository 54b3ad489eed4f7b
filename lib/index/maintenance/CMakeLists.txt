needle_sources(compact.c digest_check.c forget.c verify.c)
