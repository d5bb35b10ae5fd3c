extends: python
description: Python 3.13 with numpy, pandas, scipy, matplotlib, seaborn, scikit-learn, statsmodels, sympy, networkx, Pillow, and Excel, Word and PDF libraries
aliases: [data, python_data]
image: glovebox/python-data
detect: '(?m)(?:^|[;:])[ \t]*(?:from[ \t]+|import[ \t]+(?:[\w. \t]+,[ \t]*)*)(?:numpy|pandas|scipy|matplotlib|mpl_toolkits|pylab|seaborn|sklearn|joblib|sympy|mpmath|openpyxl|xlsxwriter|xlrd|PIL|dateutil|pytz|tabulate|lxml|bs4|yaml|jinja2|statsmodels|patsy|networkx|docx|pypdf|reportlab|cryptography|tqdm)\b'
env:
  OPENBLAS_NUM_THREADS: "{cpus}"
  LOKY_MAX_CPU_COUNT: "{cpus}"
python:
  on_import:
    numpy: [numpy, glovebox_stdlib, glovebox_numpy]
    pandas: [numpy, pandas, glovebox_stdlib, glovebox_numpy, glovebox_pandas]
    matplotlib: &matplotlib [numpy, matplotlib.pyplot, glovebox_stdlib, glovebox_numpy, glovebox_matplotlib]
    mpl_toolkits: *matplotlib
    pylab: *matplotlib
    # Only glovebox_seaborn imports seaborn, because it also defers that import's changes to matplotlib.
    seaborn: [numpy, pandas, matplotlib.pyplot, scipy, scipy.stats, glovebox_stdlib, glovebox_numpy, glovebox_pandas,
              glovebox_matplotlib, glovebox_scipy, glovebox_seaborn]
    scipy: [numpy, scipy, glovebox_stdlib, glovebox_numpy, glovebox_scipy]
    sklearn: [numpy, scipy, sklearn, glovebox_stdlib, glovebox_numpy, glovebox_scipy, glovebox_sklearn]
    statsmodels: [numpy, pandas, scipy, glovebox_stdlib, glovebox_numpy, glovebox_pandas, glovebox_scipy,
                  glovebox_statsmodels]
    sympy: [sympy, glovebox_stdlib, glovebox_sympy]
    mpmath: [glovebox_stdlib, glovebox_sympy]
    networkx: [networkx, glovebox_stdlib, glovebox_numpy, glovebox_scipy] # Its algorithms import both on first use.
    openpyxl: &documents [glovebox_stdlib, glovebox_documents]
    bs4: *documents
    dateutil: *documents
    docx: *documents
    jinja2: *documents
    lxml: *documents
    PIL: *documents
    pypdf: *documents
    reportlab: *documents
    tabulate: *documents
    tqdm: *documents
    xlsxwriter: *documents
    yaml: *documents
    # pandas imports these packages on first use.
    .boxplot: *matplotlib
    .hist: *matplotlib
    .plot: *matplotlib
    .ExcelFile: *documents
    .ExcelWriter: *documents
    .read_excel: *documents
    .read_html: *documents
    .to_excel: *documents
    .to_markdown: *documents
limits:
  memory: 1GiB
