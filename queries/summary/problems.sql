-- Why the results cannot be summarised. No row means that they can.
SELECT 'column test: it is empty in some rows' AS problem
FROM spellings CROSS JOIN blanks
WHERE trim(BOTH blanks FROM coalesce(test, '')) = ''
UNION
SELECT 'column status: "' || coalesce(spelling, '') || '" is not a known status; write pass, fail, flake or skip'
FROM spellings
WHERE status IS NULL
UNION
SELECT 'column job: it is empty in some rows' FROM tallies WHERE coalesce(job, '') = ''
UNION
SELECT 'column run_id: it is empty in some rows of ' || job FROM tallies WHERE job <> '' AND coalesce(run_id, '') = ''
UNION
SELECT 'column started_at: it is empty in run ' || run_id || ' of ' || job
FROM tallies
WHERE undated > 0 AND job <> '' AND run_id <> ''
UNION
SELECT 'column ' || name || ': run ' || run_id || ' of ' || job || ' has both "' || min(cell) || '" and "' || max(cell)
       || '"; different runs need a different job or run_id'
FROM stated
WHERE name <> 'url' AND job <> '' AND run_id <> ''
GROUP BY job, run_id, name
HAVING min(cell) <> max(cell)
UNION
SELECT 'there are no results' FROM (SELECT count(*) AS found FROM spellings) AS counted WHERE found = 0
