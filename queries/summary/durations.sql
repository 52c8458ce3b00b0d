-- The summary's `durations`: the timed passes. Those that cannot be repeated go from input to output with no shuffle.
SELECT job, run_id, test, duration_s
FROM outcomes
WHERE status = 'pass' AND duration_s IS NOT NULL AND NOT may_repeat
UNION ALL
SELECT /*+ BROADCAST(r, t) */ r.job, r.run_id, t.test, f.duration_s
FROM folded AS f
JOIN tallies AS r ON r.run_no = f.run_no
JOIN tests AS t ON t.test_no = f.test_no
WHERE f.status = 'pass' AND f.duration_s IS NOT NULL
