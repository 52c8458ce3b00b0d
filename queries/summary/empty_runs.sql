-- A lake's runs that have no results, such as those still going. Only its `runs` table knows of them.
SELECT job, run_id, started_at, release, payload, url, pr, variants, state, test_set,
       passes, failures, flakes, skips, has_durations
FROM lake_runs
WHERE passes + failures + flakes + skips = 0
