-- The summary's `skip_sets`, each from the first shape that skipped it.
WITH firsts AS (
    SELECT skip_set, min(shape) AS shape FROM shapes WHERE skip_set IS NOT NULL GROUP BY skip_set
)
SELECT /*+ BROADCAST(f, t) */ f.skip_set AS test_set, t.test
FROM shape_tests AS m
JOIN firsts AS f ON f.shape = m.shape AND NOT m.ran
JOIN tests AS t ON t.test_no = m.test_no
ORDER BY m.shape, m.test_no
