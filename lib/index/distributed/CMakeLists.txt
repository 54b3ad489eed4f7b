needle_sources(iceberg_plan.c plan.c shares.c)
