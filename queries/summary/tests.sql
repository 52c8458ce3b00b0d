-- A row for each test: whether any run has it twice, and the hash that it adds to a test set.
WITH repeats AS (
    SELECT DISTINCT test_no FROM shape_tests WHERE repeated
)
SELECT s.test_no, s.test, r.test_no IS NOT NULL AS repeated,
       min(s.h0) FILTER (WHERE s.status <> 'skip') AS h0, min(s.h1) FILTER (WHERE s.status <> 'skip') AS h1,
       min(s.h2) FILTER (WHERE s.status <> 'skip') AS h2, min(s.h3) FILTER (WHERE s.status <> 'skip') AS h3
FROM spellings AS s
LEFT JOIN repeats AS r ON r.test_no = s.test_no
GROUP BY s.test_no, s.test, r.test_no
