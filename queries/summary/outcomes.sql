-- The results with plain statuses. Where `may_repeat` is false, a row is the only one for its run and test.
WITH run_keys AS (
    SELECT t.job, t.run_id, t.run_no, s.repeated FROM tallies AS t JOIN shapes AS s ON s.shape = t.shape
),
test_keys AS (
    SELECT s.test, s.spelling, s.stated_cases, s.status, s.test_no, t.repeated
    FROM spellings AS s JOIN tests AS t ON t.test_no = s.test_no
)
SELECT /*+ BROADCAST(k, s) */ r.job, r.run_id, r.test, k.run_no, s.test_no, s.status, r.message, r.signature,
       r.file, r.cases, r.failed_cases, r.informing,
       CASE WHEN r.duration_s BETWEEN 0 AND 1e308 THEN r.duration_s END AS duration_s,
       s.repeated AS test_repeats, k.repeated AND s.repeated AS may_repeat
FROM results AS r
JOIN test_keys AS s ON s.test = r.test AND s.spelling = r.status AND s.stated_cases = coalesce(r.cases, 1)
JOIN run_keys AS k ON k.job = r.job AND k.run_id = r.run_id
