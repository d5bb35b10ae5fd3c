extends: python-data
description: Python's data libraries with pyarrow from PyPI
context: arrow
detect: '\b(?:pyarrow|(?:read|to)_(?:parquet|feather))\b'
python:
  template: false # Importing pandas loads pyarrow, whose allocator starts a thread that a fork would not copy.
