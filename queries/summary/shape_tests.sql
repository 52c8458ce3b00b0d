-- The tests of each shape, read from its first run alone.
SELECT /*+ BROADCAST(t, s) */ t.shape, s.test_no, bool_or(s.status <> 'skip') AS ran, count(*) > 1 AS repeated,
       max(s.cases) AS cases
FROM results AS r
JOIN tallies AS t ON t.job = r.job AND t.run_id = r.run_id AND t.run_no = t.shape
JOIN spellings AS s ON s.test = r.test AND s.spelling = r.status AND s.stated_cases = coalesce(r.cases, 1)
GROUP BY t.shape, s.test_no
