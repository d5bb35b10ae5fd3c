FROM glovebox/base
# The root is read-only in a job, so bytecode that is missing now would be compiled on every import.
# Without pytest-asyncio, pytest skips async tests. The plugin's notice about a future default would be in every stderr.
RUN install-packages python3 python-is-python3 python3-pytest python3-pytest-asyncio python3-sortedcontainers \
 && sed -i 's/warnings.warn(.*_DEFAULT_FIXTURE_LOOP_SCOPE_UNSET))$/pass/' /usr/lib/python3/dist-packages/pytest_asyncio/plugin.py \
 && python3 -m compileall -q -j0 /usr/lib/python3.13 /usr/lib/python3/dist-packages
COPY rootfs /
