-- The summary's `failures`.
SELECT /*+ BROADCAST(r, t) */ r.job, r.run_id, t.test, f.status, f.message, f.signature,
       f.file, f.cases, f.failed_cases, f.informing
FROM folded AS f
JOIN tallies AS r ON r.run_no = f.run_no
JOIN tests AS t ON t.test_no = f.test_no
WHERE f.status IN ('fail', 'flake')
ORDER BY f.run_no, f.test_no
