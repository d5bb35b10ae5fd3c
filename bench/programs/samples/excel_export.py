import pandas as pd

staff = pd.DataFrame({"name": ["Ada", "Ben", "Cy"], "team": ["A", "B", "A"], "salary": [91000, 72000, 68000]})
with pd.ExcelWriter("staff.xlsx") as writer:
    staff.to_excel(writer, sheet_name="Staff", index=False)
    staff.groupby("team")["salary"].mean().to_excel(writer, sheet_name="Teams")
print(pd.read_excel("staff.xlsx", sheet_name="Teams").to_json(orient="records"))
