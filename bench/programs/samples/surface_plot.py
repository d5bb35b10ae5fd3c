import os

os.environ["MPLBACKEND"] = "Agg"

import matplotlib.pyplot as plt
import numpy as np

x, y = np.meshgrid(np.linspace(-3, 3, 30), np.linspace(-3, 3, 30))
z = np.sin(np.hypot(x, y))
ax = plt.figure().add_subplot(projection="3d")
ax.plot_surface(x, y, z, cmap="viridis")
ax.contour(x, y, z, offset=-1)
plt.savefig("surface.png")
print(z.max().round(3))
