"""Makes 2,000 orders and reports the three regions with the most sales."""

import numpy as np  # type: ignore[import]
import pandas as pd  # type: ignore[import]

seeds = np.array([pow(48271, n, 2147483647) for n in range(1, 2001)])
regions = np.array(["north", "south", "east", "west", "centre"])
orders = pd.DataFrame({"region": regions[seeds % 5], "cents": seeds % 9973})
cents = orders.groupby("region")["cents"]
report = pd.DataFrame({"orders": cents.count(), "total": cents.sum(), "middle": cents.quantile(0.5, "higher")})
for row in report.nlargest(3, "total").itertuples():
    print(f"{row.Index:<8}{row.orders:>5}{row.total:>10}{row.middle:>6}")
