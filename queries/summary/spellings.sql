-- Each test with each way in which its status is written, and each number of cases. Names are hashed here once, not
-- once for each result.
WITH seen AS (
    SELECT DISTINCT test, status AS spelling, coalesce(cases, 1) AS stated_cases FROM results
),
squeezed AS (
    SELECT seen.*, translate(lower(spelling), '_-.' || blanks, '') AS word FROM seen CROSS JOIN blanks
),
understood AS (
    SELECT test, spelling, stated_cases, CASE
        WHEN word IN ('pass', 'passed', 'passing', 'ok', 'success', 'successful', 'succeeded', 'xpass', 'xpassed')
            THEN 'pass'
        WHEN word IN ('fail', 'failed', 'failing', 'failure', 'error', 'errored', 'broken', 'notok', 'timeout',
                      'timedout', 'crashed', 'panicked') THEN 'fail'
        WHEN word IN ('flake', 'flaky', 'flakey', 'flaked') THEN 'flake'
        WHEN word IN ('skip', 'skipped', 'ignored', 'disabled', 'pending', 'todo', 'notrun', 'notexecuted', 'xfail',
                      'xfailed') THEN 'skip'
    END AS status
    FROM squeezed
),
-- A test set records the number of cases only of a pass that had several.
counted AS (
    SELECT *, CASE WHEN status = 'pass' AND stated_cases > 1 THEN stated_cases END AS cases FROM understood
),
hashed AS (
    SELECT *, sha1(coalesce(CAST(cases AS STRING), '') || '+' || test) AS hash FROM counted
),
-- The first 128 bits of the hash become four 32-bit numbers, whose sums cannot overflow and ignore order.
digits AS (
    SELECT test, spelling, stated_cases, status, cases, place % 4 AS lane,
           (instr('0123456789abcdef', substr(hash, CAST(place AS INT) + 1, 1)) - 1)
               * CAST(power(16, floor(place / 4)) AS BIGINT) AS amount
    FROM hashed CROSS JOIN range(32) AS places (place)
)
SELECT test, spelling, stated_cases, status, cases, dense_rank() OVER (ORDER BY test) AS test_no,
       CAST(sum(amount) FILTER (WHERE lane = 0) AS BIGINT) AS h0,
       CAST(sum(amount) FILTER (WHERE lane = 1) AS BIGINT) AS h1,
       CAST(sum(amount) FILTER (WHERE lane = 2) AS BIGINT) AS h2,
       CAST(sum(amount) FILTER (WHERE lane = 3) AS BIGINT) AS h3
FROM digits
GROUP BY test, spelling, stated_cases, status, cases
