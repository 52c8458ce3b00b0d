-- For each job, the share of its finished runs in which no test failed, worst first. Runs of pull requests are left out.
SELECT
    job,
    count(*) AS runs,
    count(*) FILTER (failures = 0) AS passed,
    round(avg((failures = 0)::INTEGER), 3) AS pass_rate,
    max(started_at) AS last_run
FROM runs
WHERE state = 'finished' AND pr IS NULL AND passes + failures + flakes > 0
GROUP BY job
ORDER BY pass_rate, job;
