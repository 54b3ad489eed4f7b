needle_sources(follower.c round.c settle.c)
