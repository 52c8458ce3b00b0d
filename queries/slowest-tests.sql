-- The tests that take longest, by the median. Only passes count, because a failure often ends early or at a timeout.
SELECT
    test,
    count(*) AS passes,
    round(median(duration_s), 2) AS median_s,
    round(quantile_cont(duration_s, 0.95), 2) AS p95_s,
    round(sum(duration_s) / 3600, 2) AS total_hours
FROM results
WHERE state = 'finished' AND pr IS NULL AND status = 'pass' AND duration_s IS NOT NULL
GROUP BY test
ORDER BY median_s DESC, test
LIMIT 50;
