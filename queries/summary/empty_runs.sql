-- A lake's runs that have no results, such as those still going. Only its `runs` table knows of them.
SELECT job, run_id, started_at, release, payload, url, pr, variants, state,
       CAST(start_is_guess AS BOOLEAN) AS start_is_guess, CAST(exit_code AS BIGINT) AS exit_code,
       CAST(failure AS STRING) AS failure, CAST(unread AS STRING) AS unread, CAST(attempt AS BIGINT) AS attempt,
       CAST(length_s AS DOUBLE) AS length_s, test_set, CAST(NULL AS STRING) AS skip_set,
       passes, failures, flakes, skips, has_durations
FROM lake_runs
WHERE passes + failures + flakes + skips = 0
