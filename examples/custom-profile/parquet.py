"""Writes and reads a Parquet file, with pyarrow, which only the arrow profile installs."""

import pandas  # type: ignore[import]

pandas.DataFrame({"units": [3, 4]}).to_parquet("sales.parquet")
print(pandas.read_parquet("sales.parquet")["units"].sum())
