-- A row for each shape, with the set of the tests that ran and that of those skipped. A set's id depends only on its
-- tests' names and numbers of cases, and is null if it has none.
WITH hashes AS (
    SELECT DISTINCT test_no, cases, h0, h1, h2, h3 FROM spellings
),
sets AS (
    SELECT /*+ BROADCAST(h) */ m.shape, m.ran, bool_or(m.repeated) AS repeated, count(*) AS size,
           sha1(CAST(sum(h.h0) AS STRING) || ' ' || CAST(sum(h.h1) AS STRING) || ' '
             || CAST(sum(h.h2) AS STRING) || ' ' || CAST(sum(h.h3) AS STRING)) AS id
    FROM shape_tests AS m
    JOIN hashes AS h ON h.test_no = m.test_no AND coalesce(h.cases, 1) = coalesce(m.cases, 1)
    GROUP BY m.shape, m.ran
)
SELECT shape, bool_or(repeated) AS repeated,
       coalesce(max(size) FILTER (WHERE ran), 0) AS members, coalesce(max(size) FILTER (WHERE NOT ran), 0) AS skips,
       max(id) FILTER (WHERE ran) AS test_set, max(id) FILTER (WHERE NOT ran) AS skip_set
FROM sets
GROUP BY shape
