-- The summary's `metrics`, from a table's `metric_<name>` columns. Repeated rows give their median, whatever their status.
SELECT job, run_id, test, substr(name, 8) AS metric, median(cell) AS value
FROM readings
GROUP BY job, run_id, test, name
