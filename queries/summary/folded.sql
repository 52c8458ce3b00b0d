-- One result for each run and test that failed, flaked or may be repeated: a fail and a pass make a flake, and a skip
-- yields to anything. A message is masked but stays whole; onset cuts it, and makes a signature where there is none.
WITH combined AS (
    SELECT run_no, test_no, CASE
               WHEN bool_or(status = 'flake') OR (bool_or(status = 'fail') AND bool_or(status = 'pass')) THEN 'flake'
               WHEN bool_or(status = 'fail') THEN 'fail'
               WHEN bool_or(status = 'pass') THEN 'pass'
               ELSE 'skip'
           END AS status,
           max(duration_s) AS duration_s,
           min(message) FILTER (WHERE status IN ('fail', 'flake') AND trim(BOTH blanks FROM message) <> '') AS message,
           min(signature) AS signature, min(file) AS file, max(cases) AS cases, max(failed_cases) AS failed_cases,
           bool_or(informing) AS informing
    FROM outcomes CROSS JOIN blanks
    -- The first condition follows from the second, and lets the engine drop most passes before it looks up their runs.
    WHERE (status IN ('fail', 'flake') OR test_repeats) AND (status IN ('fail', 'flake') OR may_repeat)
    GROUP BY run_no, test_no
)
SELECT run_no, test_no, status, duration_s, coalesce(m.masked, message) AS message,
       CASE WHEN m.masked IS NULL THEN signature END AS signature, file, cases, failed_cases, informing
FROM combined
LEFT JOIN masked_messages AS m ON m.digest = sha1(message)
