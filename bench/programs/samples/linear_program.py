import numpy as np
from scipy.optimize import brentq, linear_sum_assignment, linprog

plan = linprog([-40, -30], A_ub=[[2, 1], [1, 1]], b_ub=[100, 80])
print("production:", plan.x, "profit:", -plan.fun)
print("assignment:", linear_sum_assignment(np.array([[4, 1, 3], [2, 0, 5], [3, 2, 2]]))[1])
cash_flows = [-1000, 300, 400, 500]
print("IRR:", round(brentq(lambda rate: sum(c / (1 + rate) ** t for t, c in enumerate(cash_flows)), 0, 1), 4))
