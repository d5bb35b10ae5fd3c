import numpy as np
import pandas as pd

rng = np.random.default_rng(7)
orders = pd.DataFrame({
    "date": pd.date_range("2024-01-01", periods=365, freq="D"),
    "region": rng.choice(["North", "South", "East", "West"], 365),
    "product": rng.choice(["Basic", "Plus", "Pro"], 365),
    "amount": rng.gamma(4, 50, 365).round(2),
})
orders["quarter"] = orders["date"].dt.to_period("Q")
print(orders.pivot_table(index="region", columns="quarter", values="amount", aggfunc="sum").round(0))
print(orders.set_index("date")["amount"].resample("ME").sum().pct_change().round(3).tail())
print(orders.groupby("product")["amount"].agg(["mean", "median", "count"]).to_markdown())
print(orders.describe())
