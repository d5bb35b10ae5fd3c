- name: environment
  stdin: "a\r\nb"
  args: [a b, -c]
  files:
    main.sh: |
      word=héé
      echo "$(whoami) ${#word} $(nproc) $# $1 $2 $(wc -c < /dev/stdin)"
      touch ~/file && TZ=Europe/Paris date -d @0 +%H
      getent hosts 127.0.0.1 | awk '{ print $2 }'
      cat <(jq -n '1 + 1') <<< ignored > /dev/fd/1
      yes | head -1 | tee /dev/stderr
      sqlite3 /tmp/db 'create table t(a); select count(*) from t'
      timeout 0.01 sleep 5; echo $?
  stdout: "sandbox 3 1 2 a b -c 4\n01\nlocalhost\n2\ny\n0\n124\n"
  stderr: ^y\n$
- name: bom-and-crlf
  files:
    main.sh: "\uFEFFsource lib/a.sh\r\nif true; then\r\n  greet\r\nfi\r\n./tool.sh\r\nwc -c < data.csv\r\n"
    lib/a.sh: "greet() {\r\n  echo hi\r\n}\r\n"
    tool.sh: "#!/bin/sh\r\necho tool\r\n"
    data.csv: "a\r\n"
  stdout: "hi\ntool\n3\n"
- name: output-before-timeout
  limits: {timeout: 1s}
  files: {main.sh: printf started; sleep 30}
  status: timeout
  stdout: started
- name: prestarted-shell-has-default-state
  stdin: input
  files:
    main.sh: |
      echo "$_ $0 $# ${BASH_SOURCE[*]} $LINENO $SHLVL ${BASH_ENV-unset} ${MAPFILE-unset} $(cat)"
      [ -e /dev/fd/3 ] || missing
  status: failed
  stdout: "bash main.sh 0 main.sh 1 1 unset unset input\n"
  stderr: "^main.sh: line 2: missing: command not found\n$"
- name: python-writes-no-cache
  files:
    main.sh: python3 -c 'import answer' && cat /mnt/data/answer.py
    answer.py: print(6 * 7)
  stdout: "42\nprint(6 * 7)"
- name: refused-allocation
  files: {main.sh: "ulimit -v 16384; printf -v text '%*s' 99999999 ''"}
  status: memory_limit
  stderr: cannot allocate
