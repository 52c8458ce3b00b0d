-- A row for each test, and whether any run has it twice.
WITH repeats AS (
    SELECT DISTINCT test_no FROM shape_tests WHERE repeated
)
SELECT DISTINCT s.test_no, s.test, r.test_no IS NOT NULL AS repeated
FROM spellings AS s
LEFT JOIN repeats AS r ON r.test_no = s.test_no
