needle_sources(tenant.c)
