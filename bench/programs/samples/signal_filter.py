import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

t = np.linspace(0, 1, 500, endpoint=False)
noisy = np.sin(2 * np.pi * 5 * t) + 0.5 * np.sin(2 * np.pi * 80 * t)
filtered = signal.filtfilt(*signal.butter(4, 20, fs=500), noisy)
print("peaks:", signal.find_peaks(filtered)[0])
plt.style.use("ggplot")
plt.plot(t, noisy, alpha=0.4, label="input")
plt.plot(t, filtered, label="low-pass")
plt.legend()
plt.show()
