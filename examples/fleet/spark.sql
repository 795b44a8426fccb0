-- Names the tables of `lookback export --format parquet`, for Spark running in their folder.
CREATE TEMPORARY VIEW events USING parquet OPTIONS (path 'events');
CREATE TEMPORARY VIEW spans USING parquet OPTIONS (path 'spans');
CREATE TEMPORARY VIEW samples USING parquet OPTIONS (path 'samples');
CREATE TEMPORARY VIEW waits USING parquet OPTIONS (path 'waits');
