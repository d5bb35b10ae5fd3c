import matplotlib
import numpy as np

matplotlib.use("Agg")
import matplotlib.pyplot as plt

rng = np.random.default_rng(0)
fig, axes = plt.subplots(2, 2, figsize=(10, 7))
axes[0, 0].hist(rng.normal(size=500), bins=20, color="steelblue", edgecolor="white")
axes[0, 1].pie([40, 35, 25], labels=["Web", "Mobile", "Store"], autopct="%1.0f%%")
axes[1, 0].boxplot([rng.normal(mean, 1, 50) for mean in range(3)])
axes[1, 1].semilogy(np.arange(10), 2.0 ** np.arange(10), "r--")
fig.suptitle("Overview", fontsize=16)
fig.tight_layout()
fig.savefig("dashboard.png", dpi=100)
print("done")
