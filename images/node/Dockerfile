FROM glovebox/base AS runtime
RUN install-packages nodejs esbuild chai node-lodash

# Debian ships Jest's expect and mock functions only with all of Jest, which needs 280 more packages.
# They are bundled from the few packages that they import.
FROM runtime AS jest
WORKDIR /tmp/jest
RUN apt-get update -q --error-on=any \
 && apt-get download -q jest node-jest-worker node-ansi-styles node-babel7 node-braces node-chalk node-ci-info \
    node-color-convert node-color-name node-escape-string-regexp node-fill-range node-graceful-fs node-has-flag \
    node-is-number node-js-tokens node-micromatch node-picocolors node-anymatch node-react-is node-slash \
    node-stack-utils node-supports-color node-to-regex-range \
 && for package in *.deb; do dpkg-deb --extract "$package" .; done \
 && echo 'exports.expect = require("expect").expect;' \
    'exports.mocker = new (require("jest-mock").ModuleMocker)(globalThis);' \
  | NODE_PATH=usr/share/nodejs esbuild --bundle --platform=node --log-level=error --outfile=jest.js

FROM runtime
COPY --from=jest /tmp/jest/jest.js /usr/local/lib/glovebox/test/
COPY --from=jest /tmp/jest/usr/share/doc /usr/share/doc/glovebox-jest
COPY rootfs /
# ES modules find packages only in node_modules directories.
# Byte 4 of a snapshot is its type. Node accepts a user's snapshot (1) only under the V8 options and CPU features that
# built it, and its default one (0) under any: V8 then ignores the code cache. Options differ with each job's limits.
# The portable "withoutCodeCache" type is no alternative, because it corrupts the code property of Node's errors.
RUN ln -s /usr/share/nodejs /node_modules \
 && cd /usr/local/lib/glovebox \
 && /usr/bin/node --no-warnings --snapshot-blob snapshot.blob --build-snapshot snapshot.js \
 && printf '\0' | dd of=snapshot.blob bs=1 seek=4 conv=notrunc status=none \
 && node -e 'assert.throws(() => Buffer.alloc(-1), { code: "ERR_OUT_OF_RANGE" })'
