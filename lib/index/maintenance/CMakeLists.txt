needle_sources(compact.c forget.c verify.c)
