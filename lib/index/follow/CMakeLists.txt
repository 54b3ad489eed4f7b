needle_sources(follower.c merges.c round.c row_sample.c settle.c)
