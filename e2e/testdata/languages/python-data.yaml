- name: packages-print-no-warnings
  files:
    main.py: |
      import numpy as np, numpy.testing, pandas as pd, scipy.stats, sympy, threadpoolctl
      from PIL import Image, ImageDraw
      from sklearn import datasets, ensemble
      forest = ensemble.RandomForestClassifier(5, n_jobs=-1, random_state=0).fit(*datasets.load_iris(return_X_y=True))
      print(len(forest.classes_), {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}, len(threadpoolctl.threadpool_info()))
      print(sympy.diff(sympy.sympify("x**2")), scipy.stats.norm.cdf(0), np.linalg.inv(np.eye(200)).sum())
      table = pd.DataFrame({"名": [1]})
      table.style.to_excel("a.xlsx", index=False)
      print(pd.read_excel("a.xlsx").equals(table), table.to_markdown().count("\n"))
      image = Image.new("RGB", (9, 9))
      ImageDraw.Draw(image).text((0, 0), "a")
      image.save("a.jpg")
  stdout: "3 {1} 2\n2*x 0.5 200.0\nTrue 2\n"
  output_files: [a.jpg, a.xlsx]
- name: document-graph-and-statistics-packages
  files:
    main.py: |
      import docx, io, networkx, pypdf, statsmodels.api as sm, tqdm
      from reportlab.pdfgen.canvas import Canvas
      document = docx.Document()
      document.add_heading("é")
      document.save("/mnt/data/a.docx")
      canvas = Canvas("/tmp/a.pdf")
      canvas.drawString(9, 9, "total")
      canvas.save()
      writer = pypdf.PdfWriter(clone_from="/tmp/a.pdf")
      writer.encrypt("", "owner", algorithm="AES-128")
      writer.write("a.pdf")
      print(docx.Document("a.docx").paragraphs[0].text, pypdf.PdfReader("a.pdf").pages[0].extract_text().strip())
      print(networkx.diameter(networkx.path_graph(4)), sm.OLS([3, 6], [1, 2]).fit().params.round())
      print(sum(tqdm.tqdm(range(4), file=io.StringIO())))
  stdout: "é total\n3 [3.]\n6\n"
  output_files: [a.docx, a.pdf]
- name: pillow-show-writes-figures
  files:
    main.py: |
      from PIL import Image
      for mode in "RGBA", "CMYK":
          Image.new(mode, (2, 3)).show()
      print(Image.open("figure-2.png").size)
  stdout: "(2, 3)\n"
  output_files: [figure-1.png, figure-2.png]
- name: refused-allocation
  files: {main.py: "import numpy; numpy.ones(1 << 55)"}
  status: memory_limit
  stderr: Unable to allocate
- name: test-uses-preloaded-packages
  test: true
  files: {main.py: "import pandas\ndef test_sum(): assert pandas.Series([1, 2]).sum() == 3"}
  tests: ["main.py::test_sum: ok"]
