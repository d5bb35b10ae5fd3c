import json
import re

import yaml
from bs4 import BeautifulSoup

HTML = "<table><tr><td>Tea</td><td>$3.50</td></tr><tr><td>Cake</td><td>$4.25</td></tr></table>"

rows = [[cell.get_text() for cell in row.select("td")] for row in BeautifulSoup(HTML, "html.parser").find_all("tr")]
menu = {name: float(re.sub(r"[^\d.]", "", price)) for name, price in rows}
print(json.dumps(menu))
print(yaml.safe_dump(menu))
