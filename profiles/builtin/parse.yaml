description: Attachments to Markdown, with poppler and Tesseract
image: glovebox/parse
tools: [glovebox-parse]
env:
  GOMAXPROCS: "{cpus}"
  OMP_THREAD_LIMIT: "1" # Tesseract's threading overhead exceeds its speedup; pages run in parallel instead.
run: [/.glovebox/bin/glovebox-parse, "{entry}"]
waiting: [/.glovebox/bin/glovebox-parse, --wait]
limits:
  timeout: 10m
  cpu_time: 20m
  cpus: 2
  memory: 2GiB
  pids: 64
  disk: 1GiB
  inodes: 4096
  output: 132MiB
  file_output: 1B # The parser returns only stdout, and no files.
syscalls: [base]
