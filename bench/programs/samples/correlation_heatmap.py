import matplotlib.pyplot as plt
import seaborn as sns
from sklearn.datasets import load_wine

wine = load_wine(as_frame=True).frame.iloc[:, :5]
sns.set_theme(style="white")
sns.heatmap(wine.corr(), annot=True, fmt=".2f", cmap="coolwarm")
plt.tight_layout()
plt.savefig("heatmap.png")
print(wine.corr().round(2))
