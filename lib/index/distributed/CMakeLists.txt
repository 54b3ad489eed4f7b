needle_sources(plan.c shares.c)
