FROM glovebox/python-data
# Debian has no pyarrow package. --break-system-packages lets pip install into /usr/local, beside Debian's packages.
RUN install-packages python3-pip \
 && pip install --break-system-packages --no-cache-dir --only-binary :all: pyarrow==26.0.1
