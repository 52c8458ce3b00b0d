-- The summary's `runs`.
WITH details AS (
    SELECT job, run_id,
           min(cell) FILTER (WHERE name = 'release') AS release, min(cell) FILTER (WHERE name = 'payload') AS payload,
           min(cell) FILTER (WHERE name = 'url') AS url, min(cell) FILTER (WHERE name = 'pr') AS pr,
           min(cell) FILTER (WHERE name = 'variants') AS variants, min(cell) FILTER (WHERE name = 'state') AS state,
           CAST(min(cell) FILTER (WHERE name = 'start_is_guess') AS BOOLEAN) AS start_is_guess,
           CAST(min(cell) FILTER (WHERE name = 'exit_code') AS BIGINT) AS exit_code,
           min(cell) FILTER (WHERE name = 'failure') AS failure, min(cell) FILTER (WHERE name = 'unread') AS unread,
           CAST(min(cell) FILTER (WHERE name = 'attempt') AS BIGINT) AS attempt,
           CAST(min(cell) FILTER (WHERE name = 'length_s') AS DOUBLE) AS length_s
    FROM stated
    GROUP BY job, run_id
),
dimensions AS (
    SELECT DISTINCT job, run_id, substr(name, 9) AS dimension, cell FROM stated WHERE substr(name, 1, 8) = 'variant_'
),
objects AS (
    SELECT job, run_id, CAST(to_json(map_from_entries(array_agg((dimension, cell)))) AS STRING) AS variants
    FROM dimensions
    GROUP BY job, run_id
),
counts AS (
    SELECT run_no, count(*) FILTER (WHERE status = 'fail') AS failures, count(*) FILTER (WHERE status = 'flake') AS flakes
    FROM folded
    GROUP BY run_no
),
timed AS (
    SELECT DISTINCT job, run_id FROM durations
)
SELECT t.job, t.run_id, t.started_at, d.release, d.payload, d.url, d.pr, coalesce(d.variants, o.variants) AS variants,
       coalesce(d.state, 'finished') AS state, d.start_is_guess, d.exit_code, d.failure, d.unread, d.attempt, d.length_s,
       s.test_set, s.skip_set, s.members - coalesce(c.failures + c.flakes, 0) AS passes,
       coalesce(c.failures, 0) AS failures, coalesce(c.flakes, 0) AS flakes, s.skips, m.job IS NOT NULL AS has_durations
FROM tallies AS t
JOIN shapes AS s ON s.shape = t.shape
LEFT JOIN counts AS c ON c.run_no = t.run_no
LEFT JOIN details AS d ON d.job = t.job AND d.run_id = t.run_id
LEFT JOIN objects AS o ON o.job = t.job AND o.run_id = t.run_id
LEFT JOIN timed AS m ON m.job = t.job AND m.run_id = t.run_id
