-- One result for each run and test that failed, flaked or may be repeated: a fail and a pass make a flake, and a skip
-- yields to anything. A message stays whole, because a cut could leave half a credential that onset would not mask.
SELECT run_no, test_no, CASE
           WHEN bool_or(status = 'flake') OR (bool_or(status = 'fail') AND bool_or(status = 'pass')) THEN 'flake'
           WHEN bool_or(status = 'fail') THEN 'fail'
           WHEN bool_or(status = 'pass') THEN 'pass'
           ELSE 'skip'
       END AS status,
       max(duration_s) AS duration_s,
       min(message) FILTER (WHERE status IN ('fail', 'flake') AND trim(BOTH blanks FROM message) <> '') AS message,
       min(signature) AS signature
FROM outcomes CROSS JOIN blanks
-- The first condition follows from the second, and lets the engine drop most passes before it looks up their runs.
WHERE (status IN ('fail', 'flake') OR test_repeats) AND (status IN ('fail', 'flake') OR may_repeat)
GROUP BY run_no, test_no
