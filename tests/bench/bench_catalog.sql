-- For pgbench: the statements of one intent and one commit of one part, as lib/catalog/commit.c runs them.
\set name random(1, 4611686018427387904)
\set ms 1700000000000
BEGIN ISOLATION LEVEL READ COMMITTED;
INSERT INTO needle_intents SELECT :name::text, :ms, 0, 1, head, 'bench' FROM needle_lake
    ON CONFLICT (name) DO UPDATE SET at_ms = :ms;
COMMIT;
BEGIN ISOLATION LEVEL READ COMMITTED;
UPDATE needle_lake SET head = head + 1, head_ms = CASE WHEN head_ms > :ms THEN head_ms ELSE :ms END,
    last_part = last_part + 1 RETURNING head AS seq, head_ms, last_part AS part, version \gset
INSERT INTO needle_commits VALUES (:seq, :name, 'ingest', 1, :ms) ON CONFLICT (id, table_id) DO NOTHING;
UPDATE needle_tables SET parts_seq = :seq WHERE id = 1 AND name IS NOT NULL AND parts_seq <= :seq;
DELETE FROM needle_intents WHERE name = :name AND swept = 0;
INSERT INTO needle_parts VALUES (:part, 1, :seq, :name, 0, 0, :seq, :ms, 10, 0, 0, '', 0, 0, 0, 0, 0, '',
    'abcd', 'abcde', 'abcdefghijk', :seq, 0, 0, :seq, 1, 4, 4, 0, 'abcdefghijklmnopqrstuvwxyz0123456789abcdefgh');
INSERT INTO needle_changes SELECT :seq, id, 'add', table_id, name, partition_ms, level, row_count, bytes
    FROM needle_parts WHERE id = :part AND changed_seq <= :seq;
COMMIT;
