import numpy as np
import pandas as pd
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.stattools import adfuller

rng = np.random.default_rng(3)
demand = pd.Series(50 + rng.normal(size=60).cumsum(), index=pd.date_range("2020-01-01", periods=60, freq="MS"))
print(f"ADF p-value: {adfuller(demand)[1]:.3f}")
print(ARIMA(demand, order=(1, 1, 0)).fit().forecast(3).round(2))
