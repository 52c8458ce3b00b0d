-- The tests that most often pass on a retry (flakes) or fail once between two passes of the same job (lone failures).
-- A test that broke and stayed broken has neither. The order is by the lower end of the rate's 95% Wilson interval,
-- so that one flake in two runs does not lead.
WITH outcomes AS (
    SELECT
        test,
        status = 'flake' AS flake,
        status = 'fail' AND lag(status) OVER in_job <> 'fail' AND lead(status) OVER in_job <> 'fail' AS lone_failure
    FROM results
    WHERE state = 'finished' AND pr IS NULL AND status <> 'skip'
    WINDOW in_job AS (PARTITION BY test, job ORDER BY started_at, run_id)
),
counts AS (
    SELECT
        test,
        count(*) AS runs,
        count(*) FILTER (flake) AS flakes,
        count(*) FILTER (lone_failure) AS lone_failures,
        count(*) FILTER (flake OR lone_failure) AS flaky
    FROM outcomes
    GROUP BY test
)
SELECT test, runs, flakes, lone_failures, round(flaky / runs, 3) AS flaky_rate
FROM counts
WHERE flaky > 0
ORDER BY (flaky + 1.92 - 1.96 * sqrt(flaky * (1 - flaky / runs) + 0.96)) / (runs + 3.84) DESC, test
LIMIT 50;
