import pandas as pd  # type: ignore[import]

print(pd.Series(["hello"]).iloc[0])
