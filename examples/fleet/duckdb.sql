-- Names the tables of `lookback export --format parquet`, for DuckDB running in their folder.
CREATE VIEW events AS
  FROM read_parquet('events/*/*/*.parquet', hive_types = {host: VARCHAR, date: DATE});
CREATE VIEW spans AS
  FROM read_parquet('spans/*/*/*.parquet', hive_types = {host: VARCHAR, date: DATE});
CREATE VIEW samples AS
  FROM read_parquet('samples/*/*/*.parquet', hive_types = {host: VARCHAR, date: DATE});
CREATE VIEW waits AS
  FROM read_parquet('waits/*/*/*.parquet', hive_types = {host: VARCHAR, date: DATE});
