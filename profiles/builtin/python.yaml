description: Python 3.13 with pytest and sortedcontainers
aliases: [py, python3, py3]
image: glovebox/python
entry: main.py
extensions: [.py, .pyw]
interpreters: [python]
main: '(?m)^if[\s(]+(?:__name__\s*==|==\s*__name__)' # non_code removes the "__main__" on the other side.
non_code: '(?s)#[^\n]*|"{3}(?:\\.|[^\\])*?"{3}|''{3}(?:\\.|[^\\])*?''{3}|"(?:\\.|[^\\"\n])*"|''(?:\\.|[^\\''\n])*'''
env:
  PYTHONDONTWRITEBYTECODE: "1" # Otherwise the result's files would include __pycache__.
  PYTEST_ADDOPTS: -o cache_dir=/tmp/.pytest_cache # Likewise for .pytest_cache.
  PYTHON_CPU_COUNT: "{cpus}"
  OMP_NUM_THREADS: "{cpus}"
run: [python3, "{entry}"]
test:
  run: [python3, /usr/local/lib/glovebox/run_tests.py, "{entry}"]
# The last frame of a traceback, unless the program raised the error itself. Without lookahead, the pattern excludes
# "raise MemoryError" by excluding "yE" from the source line.
out_of_memory: '(?m)^  File .*\n(?:    (?:[^y\n]|y+[^yE\n])*y*\n)*(?:(?:numpy\.[\w.]*)?MemoryError(?:: (?:Unable to allocate|std::bad_alloc).*)?|OSError: \[Errno 12\] .*)\n\z'
python:
  template: true
  preload: [typing, collections, re, math, itertools, functools, json, random, string, copy, heapq, bisect, hashlib]
  # Every entry has glovebox_stdlib, so that standard modules do not multiply the number of templates.
  on_import:
    pytest: [pytest, glovebox_stdlib, glovebox_pytest]
    sortedcontainers: [sortedcontainers, glovebox_stdlib]
    argparse: [glovebox_stdlib]
    asyncio: [glovebox_stdlib]
    calendar: [glovebox_stdlib]
    concurrent: [glovebox_stdlib]
    csv: [glovebox_stdlib]
    dataclasses: [glovebox_stdlib]
    datetime: [glovebox_stdlib]
    decimal: [glovebox_stdlib]
    difflib: [glovebox_stdlib]
    doctest: [glovebox_stdlib]
    fractions: [glovebox_stdlib]
    gzip: [glovebox_stdlib]
    inspect: [glovebox_stdlib]
    ipaddress: [glovebox_stdlib]
    logging: [glovebox_stdlib]
    multiprocessing: [glovebox_stdlib]
    pathlib: [glovebox_stdlib]
    pickle: [glovebox_stdlib]
    platform: [glovebox_stdlib]
    pprint: [glovebox_stdlib]
    queue: [glovebox_stdlib]
    secrets: [glovebox_stdlib]
    shutil: [glovebox_stdlib]
    sqlite3: [glovebox_stdlib]
    statistics: [glovebox_stdlib]
    subprocess: [glovebox_stdlib]
    tempfile: [glovebox_stdlib]
    tomllib: [glovebox_stdlib]
    unittest: [glovebox_stdlib]
    urllib: [glovebox_stdlib]
    uuid: [glovebox_stdlib]
    xml.etree: [glovebox_stdlib]
    zipfile: [glovebox_stdlib]
    zoneinfo: [glovebox_stdlib]
limits:
  timeout: 60s
  cpu_time: 60s
  cpus: 1
  memory: 512MiB
  pids: 1024
  disk: 512MiB
  inodes: 32768
  output: 16MiB
  file_output: 256MiB
syscalls: [base, sockets, ipc, extras]
