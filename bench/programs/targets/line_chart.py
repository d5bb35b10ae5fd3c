import matplotlib.pyplot as plt

months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"]
revenue = [12.5, 14.1, 13.8, 17.2, 19.6, 22.3]

plt.plot(months, revenue, marker="o")
plt.title("Monthly revenue")
plt.xlabel("Month")
plt.ylabel("Revenue (thousands)")
plt.savefig("chart.png")
print("saved chart.png")
