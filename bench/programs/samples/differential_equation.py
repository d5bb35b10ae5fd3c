from sympy import Eq, Function, Rational, dsolve, exp, factorint, oo, series, summation, symbols

t, n = symbols("t n")
y = Function("y")
print(dsolve(Eq(y(t).diff(t, 2) + 4 * y(t), 0), y(t)))
print(series(exp(t) / (1 - t), t, 0, 4))
print(summation(Rational(1, 2) ** n, (n, 0, oo)), factorint(360360))
