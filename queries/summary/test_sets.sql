-- The summary's `test_sets`, each from the first shape that has it.
WITH firsts AS (
    SELECT test_set, min(shape) AS shape FROM shapes WHERE test_set IS NOT NULL GROUP BY test_set
)
SELECT /*+ BROADCAST(f, t) */ f.test_set, t.test
FROM shape_tests AS m
JOIN firsts AS f ON f.shape = m.shape
JOIN tests AS t ON t.test_no = m.test_no
WHERE m.ran
ORDER BY m.shape, m.test_no
