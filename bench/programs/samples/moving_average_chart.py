import numpy as np
import pandas as pd

np.random.seed(1)
prices = pd.Series(100 + np.random.randn(250).cumsum(), index=pd.bdate_range("2024-01-01", periods=250))
table = pd.DataFrame({"close": prices, "20 days": prices.rolling(20).mean(), "EWMA": prices.ewm(span=20).mean()})
axes = table.plot(figsize=(9, 4), title="Closing price")
axes.figure.savefig("prices.png")
print(f"maximum drawdown: {(prices / prices.cummax() - 1).min():.2%}")
