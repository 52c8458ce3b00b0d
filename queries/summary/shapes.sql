-- A row for each shape. The id of its test set depends only on the names of the tests that ran, and is null if none did.
SELECT /*+ BROADCAST(t) */ m.shape, bool_or(m.repeated) AS repeated,
       count(*) FILTER (WHERE m.ran) AS members, count(*) FILTER (WHERE NOT m.ran) AS skips,
       sha1(CAST(sum(t.h0) FILTER (WHERE m.ran) AS STRING) || ' ' || CAST(sum(t.h1) FILTER (WHERE m.ran) AS STRING) || ' '
         || CAST(sum(t.h2) FILTER (WHERE m.ran) AS STRING) || ' ' || CAST(sum(t.h3) FILTER (WHERE m.ran) AS STRING))
           AS test_set
FROM shape_tests AS m
JOIN tests AS t ON t.test_no = m.test_no
GROUP BY m.shape
