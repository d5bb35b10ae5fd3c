from openpyxl import Workbook, load_workbook
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font, PatternFill

workbook = Workbook()
sheet = workbook.active
for row in [("Item", "Cost"), ("Rent", 1200), ("Food", 450), ("Travel", 300), ("Total", "=SUM(B2:B4)")]:
    sheet.append(row)
for cell in sheet[1]:
    cell.font = Font(bold=True)
    cell.fill = PatternFill("solid", fgColor="DDDDDD")
chart = BarChart()
chart.add_data(Reference(sheet, min_col=2, min_row=1, max_row=4), titles_from_data=True)
sheet.add_chart(chart, "D2")
workbook.save("budget.xlsx")
print(list(load_workbook("budget.xlsx").active.values))
