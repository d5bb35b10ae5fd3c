description: Bash 5.2 with the GNU tools, jq, bc, sqlite3 and python3
aliases: [sh, shell]
image: glovebox/bash
entry: main.sh
extensions: [.sh, .bash]
interpreters: [bash, sh, dash]
unix_newlines: true
env:
  OMP_NUM_THREADS: "{cpus}" # nproc prints this value.
  PYTHONDONTWRITEBYTECODE: "1" # Otherwise the result's files would include __pycache__.
  PYTEST_ADDOPTS: -o cache_dir=/tmp/.pytest_cache # Likewise for .pytest_cache.
  PYTHON_CPU_COUNT: "{cpus}"
  SHELL: /bin/bash # Avoids a passwd lookup at each shell startup.
  BASH_ENV: /usr/local/lib/glovebox/wait.sh # wait.sh unsets BASH_ENV.
run: [bash, "{entry}"]
# The last line from Bash or a GNU tool.
out_of_memory: '(?m)^\S+: (?:.*: )?(?:cannot allocate \d+ bytes|memory exhausted).*\n\z'
waiting: [bash, main.sh]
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
