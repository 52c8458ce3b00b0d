-- The summary's `test_sets`, each from the first shape that ran it.
WITH firsts AS (
    SELECT test_set, min(shape) AS shape FROM shapes WHERE test_set IS NOT NULL GROUP BY test_set
)
SELECT /*+ BROADCAST(f, t) */ f.test_set, t.test, m.cases
FROM shape_tests AS m
JOIN firsts AS f ON f.shape = m.shape AND m.ran
JOIN tests AS t ON t.test_no = m.test_no
ORDER BY m.shape, m.test_no
