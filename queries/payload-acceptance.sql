-- For each stream, the share of its decided payloads that the release controller accepted, worst first.
-- A gap runs from an accepted payload to the next one, or to the stream's newest payload if there is none yet.
WITH gaps AS (
    SELECT
        stream,
        payload,
        created_at,
        phase,
        max(CASE WHEN phase = 'Accepted' THEN created_at END) OVER earlier AS accepted_before
    FROM payloads
    WINDOW earlier AS (PARTITION BY stream ORDER BY created_at, payload ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT
    stream,
    count(*) AS payloads,
    count(*) FILTER (phase = 'Accepted') AS accepted,
    count(*) FILTER (phase = 'Rejected') AS rejected,
    round(accepted / nullif(accepted + rejected, 0), 3) AS acceptance_rate,
    round(max(epoch_ms(created_at) - epoch_ms(accepted_before)) / 3600000, 1) AS longest_gap_hours,
    arg_max(payload, created_at) FILTER (phase = 'Accepted') AS last_accepted
FROM gaps
GROUP BY stream
ORDER BY acceptance_rate NULLS LAST, stream;
