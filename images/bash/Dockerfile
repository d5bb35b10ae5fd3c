FROM glovebox/python
RUN install-packages bc bsdextrautils bzip2 file gawk jq patch sqlite3 tree unzip xxd xz-utils zip
COPY rootfs /
