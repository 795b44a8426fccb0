-- Questions about a fleet of the example server, in SQL that DuckDB and Spark both take.

-- p99 by host
SELECT host, count(duration_ns) AS jobs,
       percentile_disc(0.99) WITHIN GROUP (ORDER BY duration_ns) AS p99_ns
FROM spans WHERE name = 'job' GROUP BY host ORDER BY p99_ns DESC, host;

-- The slowest jobs anywhere, with their fields
SELECT host, time_ns, duration_ns, integers['id'] AS job, texts['customer'] AS customer
FROM spans WHERE name = 'job' AND missing IS NULL ORDER BY duration_ns DESC LIMIT 3;

-- Warnings and errors by day and host
SELECT date, host, count(*) AS messages
FROM events WHERE level IN ('warn', 'error') AND kind = 'log' GROUP BY date, host ORDER BY date, host;

-- The functions that use the most CPU time
SELECT function, count(*) AS samples, CAST(sum(period) AS BIGINT) AS cpu_ns
FROM samples WHERE event = 'cpu-clock' GROUP BY function ORDER BY cpu_ns DESC, function LIMIT 3;

-- Hosts whose figures lack records
SELECT host, CAST(sum(integers['count']) AS BIGINT) AS lost
FROM events WHERE kind = 'lost' GROUP BY host ORDER BY host;
