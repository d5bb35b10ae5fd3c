import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

sales = pd.DataFrame({"region": ["North", "South", "East", "West"], "units": [120, 95, 143, 87]})

sns.barplot(data=sales, x="region", y="units")
plt.title("Units by region")
plt.savefig("chart.png")
print("saved chart.png")
