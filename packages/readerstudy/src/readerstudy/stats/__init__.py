"""The statistics of reader studies, on plain arrays and tables. NaN means undefined."""
