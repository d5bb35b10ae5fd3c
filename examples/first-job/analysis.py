"""Sums sales.csv by region, then prints the job's UID, files, network interfaces and root mount mode."""

import csv
import os
import socket
from collections import defaultdict

totals: defaultdict[str, float] = defaultdict(float)
with open("sales.csv", newline="") as sales:
    for row in csv.DictReader(sales):
        totals[row["region"]] += float(row["amount"])

for region, total in sorted(totals.items()):
    print(f"{region:<6} {total:>9,.2f}")

print()
print("user id:   ", os.getuid())
print("files:     ", ", ".join(sorted(os.listdir())))
print("interfaces:", ", ".join(name for _, name in socket.if_nameindex()))
print("root:      ", "read-only" if os.statvfs("/").f_flag & os.ST_RDONLY else "writable")
