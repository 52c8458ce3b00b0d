-- The results with their tests' names masked. Names that become one within a run get " (2)", " (3)" and so on.
SELECT /*+ BROADCAST(m) */ r.*, r.given_test AS test
FROM given AS r
LEFT JOIN masked_names AS m ON m.digest = sha1(r.given_test)
WHERE m.digest IS NULL
UNION ALL
SELECT /*+ BROADCAST(m) */ r.*, m.masked || replace(' (' || CAST(
           dense_rank() OVER (PARTITION BY r.job, r.run_id, m.masked ORDER BY r.given_test)
       AS STRING) || ')', ' (1)', '') AS test
FROM given AS r
JOIN masked_names AS m ON m.digest = sha1(r.given_test)
