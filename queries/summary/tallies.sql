-- A row for each run. Runs that ran and skipped the same tests equally often have the same shape, which is the number
-- of the first of them. Each partition sends one row for each run that it holds.
WITH sums AS (
    SELECT /*+ BROADCAST(s) */ r.job, r.run_id, min(r.started_at) AS started_at,
           count(*) - count(r.started_at) AS undated,
           -- A skip adds its four numbers in another order, which makes it differ from the test having run.
           sum(if(s.status = 'skip', s.h1, s.h0)) AS h0, sum(if(s.status = 'skip', s.h2, s.h1)) AS h1,
           sum(if(s.status = 'skip', s.h3, s.h2)) AS h2, sum(if(s.status = 'skip', s.h0, s.h3)) AS h3
    FROM results AS r
    JOIN spellings AS s ON s.test = r.test AND s.spelling = r.status AND s.stated_cases = coalesce(r.cases, 1)
    GROUP BY r.job, r.run_id
),
numbered AS (
    SELECT *, row_number() OVER (ORDER BY job, run_id) AS run_no FROM sums
)
SELECT job, run_id, started_at, undated, run_no, min(run_no) OVER (PARTITION BY h0, h1, h2, h3) AS shape
FROM numbered
