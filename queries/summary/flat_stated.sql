-- What a flat table says of its runs, without the ways of writing "no value". A lake's cells need none of this.
WITH trimmed AS (
    SELECT job, run_id, name, trim(BOTH blanks FROM cell) AS cell FROM cells CROSS JOIN blanks
),
whole AS (
    SELECT job, run_id, name, CASE
        WHEN name = 'pr' THEN coalesce(nullif(regexp_extract(cell, '^([0-9]+)[.]0$', 1), ''), cell)
        ELSE cell
    END AS cell
    FROM trimmed
)
SELECT * FROM whole
WHERE cell <> ''
  AND NOT (name = 'pr' AND lower(cell) IN ('0', 'false'))
  AND NOT (name IN ('release', 'payload', 'url', 'pr')
           AND lower(cell) IN ('-', 'null', chr(92) || 'n', 'nan', 'nat', 'na', 'n/a', '#n/a', '<na>', 'none'))
